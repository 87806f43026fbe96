package vectors

import (
	"os"
	"path/filepath"
	"testing"
)

// A Stream is a file of ledgers, each with its expected hash in its header, and the state that it starts from.
type Stream struct {
	Name    string
	File    string
	Archive string
	// Start is the ledger to import. Zero means the archive's newest.
	Start uint32
	// Last is the stream's last ledger.
	Last uint32
	// StateSHA256, if known, is the hash in hex of the final live entries, record-marked, in key order.
	StateSHA256 string
}

// FuturenetStream returns 128 real ledgers at protocol 25.
func FuturenetStream(t testing.TB) Stream {
	return Stream{Name: "futurenet", File: Path(t, "futurenet", "ledgers-247360-247487.xdr.gz"), Archive: Futurenet(t), Start: 247359, Last: 247487}
}

// TestnetStreams returns three series of real ledgers at protocol 22.
func TestnetStreams(t testing.TB) []Stream {
	stream := func(span string, start, last uint32) Stream {
		return Stream{Name: "testnet-" + span, File: Path(t, "testnet", "ledgers-"+span+".xdr.gz"), Archive: Path(t, "testnet", "archive"), Start: start, Last: last}
	}
	return []Stream{stream("2-507", 63, 507), stream("576-886", 575, 886), stream("1792-2595", 1791, 2595)}
}

// SyntheticStreams returns the streams of an independent model, which reach the deep levels and every eviction rule.
func SyntheticStreams(t testing.TB) (streams []Stream) {
	folders, err := os.ReadDir(Path(t, "synthetic"))
	check(t, "listing the streams", err)
	for _, folder := range folders {
		streams = append(streams, Synthetic(t, folder.Name()))
	}
	return streams
}

// Synthetic returns one of SyntheticStreams, such as "p23".
func Synthetic(t testing.TB, name string) Stream { return streamIn(t, "synthetic", name) }

// Recent returns a stream of the same model with the XDR of protocol 30: "p30" or "p29-upgrade".
func Recent(t testing.TB, name string) Stream { return streamIn(t, "recent", name) }

// Graft returns 20 real ledgers of the public network, on a made-up state and with the model's hashes.
func Graft(t testing.TB) Stream { return streamIn(t, "pubnet", "graft") }

func streamIn(t testing.TB, folder, name string) Stream {
	dir := Path(t, folder, name)
	expect := JSON[struct {
		StartLedger, LastLedger uint32
		StateSha256             string
	}](t, filepath.Join(dir, "expect.json"))
	return Stream{
		Name: name, File: filepath.Join(dir, "ledgers.xdr.gz"), Archive: filepath.Join(dir, "archive"),
		Start: expect.StartLedger, Last: expect.LastLedger, StateSHA256: expect.StateSha256,
	}
}

// CoreStreams returns stellar-core's own captures. resumed holds some of them again, started from a later state.
func CoreStreams(t testing.TB) (streams, resumed []Stream) {
	manifest := JSON[struct {
		Streams []struct {
			ID, File, Start string
			LastLedger      uint32
			Resumes         []struct{ Start string }
		}
	}](t, Path(t, "core-meta", "manifest.json"))
	for _, s := range manifest.Streams {
		stream := Stream{Name: s.ID, File: Path(t, "core-meta", s.File), Archive: Path(t, "core-meta", "starts", s.Start), Last: s.LastLedger}
		streams = append(streams, stream)
		for _, resume := range s.Resumes {
			stream.Name, stream.Archive = s.ID+"-from-"+resume.Start, Path(t, "core-meta", "starts", resume.Start)
			resumed = append(resumed, stream)
		}
	}
	return streams, resumed
}
