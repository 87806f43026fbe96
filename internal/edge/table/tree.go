package table

import "io"

// A Node is a labelled value: either some text, or other nodes.
type Node struct {
	Label, Text string
	Children    []Node
}

// WriteTree writes each node on a line, with its children indented below it. It leaves nothing out.
func WriteTree(out io.Writer, width int, nodes []Node) error {
	p := page{width: width}
	p.tree(0, nodes)
	_, err := io.WriteString(out, p.String())
	return err
}

func (p *page) tree(indent int, nodes []Node) {
	// An address fits this. A longer label is not allowed to push all of its neighbours' values to the right.
	const longestAligned = 56
	labelWidth := 0
	for _, node := range nodes {
		if width := widthOf(Printable(node.Label)); width <= longestAligned && node.Children == nil {
			labelWidth = max(labelWidth, width)
		}
	}
	for _, node := range nodes {
		p.wrapAt(indent, Printable(node.Label))
		if text := Printable(node.Text); text != "" {
			column := max(indent+labelWidth, p.column) + gap
			if p.width > 0 && column+widthOf(text) > p.width && column > p.width/3 {
				p.endLine()
				column = indent + 2*gap
			}
			p.wrapAt(column, text)
		}
		p.endLine()
		p.tree(indent+gap, node.Children)
	}
}
