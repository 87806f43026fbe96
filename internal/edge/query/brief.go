package query

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// brief puts a contract's value in at most briefLength characters.
func (d *describer) brief(value rawxdr.Value) string {
	w := briefWriter{describer: d}
	w.value(value)
	return shorten(w.String(), briefLength)
}

// whole puts all of a contract's value on one line, in the form that parseStorageKey reads.
func (d *describer) whole(value rawxdr.Value) string {
	w := briefWriter{describer: d, whole: true}
	w.value(value)
	return w.String()
}

// A briefWriter writes contract values on one line.
type briefWriter struct {
	strings.Builder
	*describer
	// whole makes it write everything, and use typed JSON for what its short forms cannot tell apart.
	// Otherwise it stops once it has more than can be shown.
	whole bool
}

func (w *briefWriter) full() bool { return !w.whole && w.Len() > briefLength*utf8.UTFMax }

// hasShortForm reports whether a value can be read back from its short form.
func (w *briefWriter) hasShortForm(t xdr.ScValType, body rawxdr.Value) bool {
	switch t {
	case xdr.ScValTypeScvError, xdr.ScValTypeScvContractInstance, xdr.ScValTypeScvExecutableTag:
		return false
	case xdr.ScValTypeScvSymbol:
		return isPlainSymbol(string(w.bytes(body)))
	case xdr.ScValTypeScvVec, xdr.ScValTypeScvMap:
		for range body.Items() {
			return true
		}
		return false
	default:
		return true
	}
}

func (w *briefWriter) value(value rawxdr.Value) {
	t, v := w.arm(value)
	if w.whole && !w.hasShortForm(xdr.ScValType(t), v) {
		w.WriteString(w.text(value))
		return
	}
	switch xdr.ScValType(t) {
	case xdr.ScValTypeScvVoid:
		w.WriteString("(void)")
	case xdr.ScValTypeScvLedgerKeyContractInstance:
		w.WriteString("(instance)")
	case xdr.ScValTypeScvVec:
		w.collection(v, "[", "]", w.value)
	case xdr.ScValTypeScvMap:
		w.collection(v, "{", "}", w.pair)
	case xdr.ScValTypeScvContractInstance:
		w.instance(v)
	case xdr.ScValTypeScvSymbol, xdr.ScValTypeScvExecutableTag:
		w.Write(w.bytes(v))
	case xdr.ScValTypeScvString:
		w.WriteString(strconv.Quote(string(w.bytes(v))))
	case xdr.ScValTypeScvBytes:
		fmt.Fprintf(w, "0x%x", w.bytes(v))
	case xdr.ScValTypeScvError:
		w.WriteString("error " + w.text(v))
	case xdr.ScValTypeScvLedgerKeyNonce:
		w.WriteString("nonce " + w.text(v.Field("Nonce")))
	default:
		if v.Shape() == nil { // an arm that holds nothing goes by its name
			v = value
		}
		w.WriteString(w.text(v))
	}
}

func (w *briefWriter) pair(pair rawxdr.Value) {
	w.value(pair.Field("Key"))
	w.WriteString(": ")
	w.value(pair.Field("Val"))
}

func (w *briefWriter) instance(instance rawxdr.Value) {
	executable := instance.Field("Executable")
	switch t, v := w.arm(executable); xdr.ContractExecutableType(t) {
	case xdr.ContractExecutableTypeContractExecutableWasm:
		fmt.Fprintf(w, "wasm %.4x...", w.bytes(v))
	case xdr.ContractExecutableTypeContractExecutableStellarAsset:
		w.WriteString("asset")
	case xdr.ContractExecutableTypeContractExecutableExternalRef:
		fmt.Fprintf(w, "reference %q", w.bytes(v.Field("Tag")))
	default:
		w.WriteString(w.text(executable))
	}
	for storage := range instance.Field("Storage").Items() {
		w.list(storage, " {", "}", w.pair)
	}
}

// collection writes a vector or a map, which XDR allows to be missing.
func (w *briefWriter) collection(optional rawxdr.Value, open, end string, write func(rawxdr.Value)) {
	for items := range optional.Items() {
		w.list(items, open, end, write)
		return
	}
	w.WriteString("nil")
}

func (w *briefWriter) list(items rawxdr.Value, open, end string, write func(rawxdr.Value)) {
	w.WriteString(open)
	separator := ""
	for item := range items.Items() {
		if w.full() {
			return
		}
		w.WriteString(separator)
		write(item)
		separator = ", "
	}
	w.WriteString(end)
}

func shorten(text string, length int) string {
	shown := 0
	for offset := range text {
		if shown++; shown > length {
			return text[:offset] + "..."
		}
	}
	return text
}
