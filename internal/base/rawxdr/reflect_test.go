package rawxdr

import (
	"reflect"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// This is what happens to every row once a program selects an SDK that has caught up.
func TestAnAdditionThatTheSDKKnowsChangesNothing(t *testing.T) {
	address := reflect.TypeFor[xdr.ScAddress]()
	b := builder{
		additions: []addition{{address, 1, "Other", reflect.TypeFor[xdr.Uint32](), &olderArm{}}},
		shapes:    map[shapeKey]*Shape{},
	}
	shape := b.build(address)
	for _, arm := range []*Arm{shape.Arm(1), shape.Tag.Arm(1)} {
		if arm.added != nil || arm.Name != "ScAddressTypeContract" {
			t.Errorf("the arm became %+v", arm)
		}
	}
	if body := shape.Arm(1).Body.GoType; body != reflect.TypeFor[xdr.ContractId]() {
		t.Errorf("the arm holds a %s", body)
	}
}
