package rawxdr

import (
	"errors"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// NameRawTwin tells the caller of a typed method what to call instead. If err says that the SDK's types cannot hold a
// value, it adds the name of twin, the method that gives the value as bytes. It returns any other error as it is.
func NameRawTwin(err error, twin string) error {
	if errors.Is(err, fault.ErrUnsupported) {
		return fmt.Errorf("%w; %s gives it as bytes", err, twin)
	}
	return err
}
