package xdrjson

import (
	"encoding/binary"
	"fmt"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"
)

// The SDK's own Address and String methods are no use here: they panic on a nil arm.

func (w *writer) strkey(version strkey.VersionByte, payload []byte) error {
	key, err := strkey.Encode(version, payload)
	w.quoted(key)
	return err
}

func (w *writer) account(id *xdr.AccountId) error {
	if id.Type != xdr.PublicKeyTypePublicKeyTypeEd25519 || id.Ed25519 == nil {
		return missingArm("AccountId", id.Type)
	}
	return w.strkey(strkey.VersionByteAccountID, id.Ed25519[:])
}

func (w *writer) claimableBalance(id *xdr.ClaimableBalanceId) error {
	if id.Type != xdr.ClaimableBalanceIdTypeClaimableBalanceIdTypeV0 || id.V0 == nil {
		return missingArm("ClaimableBalanceId", id.Type)
	}
	return w.strkey(strkey.VersionByteClaimableBalance, append([]byte{byte(id.Type)}, id.V0[:]...))
}

func (w *writer) pool(id *xdr.PoolId) error {
	return w.strkey(strkey.VersionByteLiquidityPool, id[:])
}

func (w *writer) address(a *xdr.ScAddress) error {
	switch {
	case a.Type == xdr.ScAddressTypeScAddressTypeAccount && a.AccountId != nil:
		return w.account(a.AccountId)
	case a.Type == xdr.ScAddressTypeScAddressTypeContract && a.ContractId != nil:
		return w.strkey(strkey.VersionByteContract, a.ContractId[:])
	case a.Type == xdr.ScAddressTypeScAddressTypeMuxedAccount && a.MuxedAccount != nil:
		payload := binary.BigEndian.AppendUint64(a.MuxedAccount.Ed25519[:], uint64(a.MuxedAccount.Id))
		return w.strkey(strkey.VersionByteMuxedAccount, payload)
	case a.Type == xdr.ScAddressTypeScAddressTypeClaimableBalance && a.ClaimableBalanceId != nil:
		return w.claimableBalance(a.ClaimableBalanceId)
	case a.Type == xdr.ScAddressTypeScAddressTypeLiquidityPool && a.LiquidityPoolId != nil:
		return w.pool(a.LiquidityPoolId)
	}
	return missingArm("ScAddress", a.Type)
}

func (w *writer) signer(k *xdr.SignerKey) error {
	switch {
	case k.Type == xdr.SignerKeyTypeSignerKeyTypeEd25519 && k.Ed25519 != nil:
		return w.strkey(strkey.VersionByteAccountID, k.Ed25519[:])
	case k.Type == xdr.SignerKeyTypeSignerKeyTypePreAuthTx && k.PreAuthTx != nil:
		return w.strkey(strkey.VersionByteHashTx, k.PreAuthTx[:])
	case k.Type == xdr.SignerKeyTypeSignerKeyTypeHashX && k.HashX != nil:
		return w.strkey(strkey.VersionByteHashX, k.HashX[:])
	case k.Type == xdr.SignerKeyTypeSignerKeyTypeEd25519SignedPayload && k.Ed25519SignedPayload != nil:
		// This strkey holds the arm's XDR. Unlike the SDK, Rust accepts an empty payload.
		payload, err := k.Ed25519SignedPayload.MarshalBinary()
		if err == nil {
			err = w.strkey(strkey.VersionByteSignedPayload, payload)
		}
		if err != nil {
			return fmt.Errorf("SignerKey's signed payload: %w", err)
		}
		return nil
	}
	return missingArm("SignerKey", k.Type)
}
