package rawxdr

import (
	"errors"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// NameRawTwin adds, to the error of a value that the SDK's types cannot hold, the call that gives it as bytes.
// It returns any other error as it is.
func NameRawTwin(err error, twin string) error {
	if errors.Is(err, fault.ErrUnsupported) {
		return fmt.Errorf("%w; %s gives it as bytes", err, twin)
	}
	return err
}
