package query

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// A Field is one part of a Query as users write it: an HTTP parameter, and a flag whose name is in kebab case.
type Field struct {
	Name string
	// Value stands for the value in help. It is empty for a switch.
	Value string
	Usage string
	// NoFlag is set if a command takes the value as an argument, or not at all.
	NoFlag   bool
	Required bool
	// Excludes are the fields that cannot be given with it.
	Excludes []string
	// Choices, if there are any, are all of its values.
	Choices []string
	Codec
}

var capital = regexp.MustCompile(`[A-Z]`)

// Flag returns the name of the field's flag.
func (f Field) Flag() string { return strings.ToLower(capital.ReplaceAllString(f.Name, "-$0")) }

// FilterFields are the fields of a store.Filter, which scans, lists of changes and exports take.
var FilterFields = []Field{
	{
		Name: "type", Value: "type", Usage: "only these types, separated by commas: " + strings.Join(TypeNames(), ", "), Choices: TypeNames(),
		Codec: repeated(func(q *Query) *[]xdr.LedgerEntryType { return &q.Types }, ParseTypes, ledgerkey.TypeName),
	},
	{
		Name: "account", Value: "G...", Usage: "only this account, with its trust lines, offers and data",
		Codec: optional(func(q *Query) **xdr.AccountId { return &q.Account }, ParseAccount, xdr.AccountId.Address),
	},
	ContractField,
	{
		Name: "asset", Value: "CODE:ISSUER", Codec: Codec{Set: setHolding, Get: getHolding},
		Usage: "only what holds this asset: trust lines, claimable balances, pools and balances in its contract; L... is a pool's shares",
	},
	{
		Name: "signer", Value: "G...", Usage: "only the accounts for which this key can sign",
		Codec: optional(func(q *Query) **xdr.SignerKey { return &q.Signer }, ParseSigner, func(key xdr.SignerKey) string { return key.Address() }),
	},
	{
		Name: "sponsor", Value: "G...", Usage: "only the entries for which this account pays a reserve",
		Codec: optional(func(q *Query) **xdr.AccountId { return &q.Sponsor }, ParseAccount, xdr.AccountId.Address),
	},
	{
		Name: "claimant", Value: "G...", Usage: "only the claimable balances that name this account",
		Codec: optional(func(q *Query) **xdr.AccountId { return &q.Claimant }, ParseAccount, xdr.AccountId.Address),
	},
	{
		Name: "holder", Value: "address", Usage: "only the token balances of this account or contract; repeatable",
		Codec: repeated(func(q *Query) *[]xdr.ScAddress { return &q.Holders }, ListOf(ParseHolder), FormatAddress),
	},
	{
		Name: "wasm", Value: "hash", Usage: "only the instances of the contracts that run this Wasm",
		Codec: optional(func(q *Query) **xdr.Hash { return &q.Wasm }, ParseWasmHash, xdr.Hash.HexString),
	},
}

// ContractField is the one filter that a tally takes.
var ContractField = Field{
	Name: "contract", Value: "C...", Usage: "only this contract's storage, its instance included",
	Codec: optional(func(q *Query) **xdr.ContractId { return &q.Contract }, ParseContract, ContractAddress),
}

// MomentFields choose the ledger of any query.
var MomentFields = []Field{
	{
		Name: "ledger", Value: "ledger", Usage: "answer as of this past ledger, which --keep-history must have kept", Excludes: []string{"at"},
		Codec: optional(func(q *Query) **uint32 { return &q.Ledger }, ParseCount(0), decimal),
	},
	{
		Name: "at", Value: "time", Usage: "answer as of the last ledger closed by this time, such as 2026-06-30T14:05:00Z",
		Codec: timeAt(func(q *Query) **time.Time { return &q.Time }),
	},
	ConfirmedField,
}

// ConfirmedField is the one of those that a list of changes takes too.
var ConfirmedField = Field{
	Name: "confirmedOnly", Usage: "answer as of the last ledger that validators have confirmed",
	Codec: boolean(func(q *Query) *bool { return &q.Confirmed }),
}

var (
	limitField = Field{
		Name: "limit", Value: "number", Usage: "stop after this many rows (default: all)",
		Codec: nonZero(func(q *Query) *uint32 { return &q.Limit }),
	}
	cursorCodec    = single(func(q *Query) *Cursor { return &q.Cursor }, parseCursor, Cursor.String)
	cursorField    = Field{Name: "cursor", Value: "cursor", Usage: "start where the page before ended", Codec: cursorCodec}
	keyCursorField = Field{Name: "cursor", Value: "key", Usage: "start after this key, such as the last row's of the page before", Codec: cursorCodec}

	keyField = Field{
		Name: "key", Value: "key", Usage: "only this entry", NoFlag: true,
		Codec: repeated(func(q *Query) *[]xdr.LedgerKeyView { return &q.Keys }, ListOf(ParseKey), encodeKey),
	}
	nameField = Field{
		Name: "key", Value: "key", Usage: "an entry to look up", NoFlag: true, Required: true,
		Codec: Codec{Repeats: true, Set: addName, Get: keyField.Get},
	}
	moreField = Field{
		Name: "more", Usage: "keep the ledger, since further keys will follow", NoFlag: true,
		Codec: boolean(func(q *Query) *bool { return &q.More }),
	}

	withinField = Field{
		Name: "within", Value: "time", Usage: "how far to look ahead, such as 7d, or a number of ledgers", Required: true,
		Codec: single(func(q *Query) *Span { return &q.Within }, ParseSpan, Span.String),
	}
	extendToField = Field{
		Name: "extendTo", Value: "time", Usage: "show each row's rent, in stroops, for an extension to this time",
		Codec: single(func(q *Query) *Span { return &q.ExtendTo }, ParseSpan, Span.String),
	}
	sortField = Field{
		Name: "sort", Usage: "list the soonest first, and not in key order",
		Codec: boolean(func(q *Query) *bool { return &q.Soonest }),
	}
	contractsField = Field{
		Name: "contract", Value: "C...", Usage: "only this contract's storage, instance, Wasm and token balances; repeatable",
		Codec: repeated(func(q *Query) *[]xdr.ContractId { return &q.Contracts }, ParseContracts, ContractAddress),
	}

	sellingField = Field{
		Name: "selling", Value: "CODE:ISSUER", Usage: "the asset that the offers sell, as CODE:ISSUER or native", NoFlag: true, Required: true,
		Codec: single(func(q *Query) *xdr.Asset { return &q.Selling }, ParseAsset, xdr.Asset.StringCanonical),
	}
	buyingField = Field{
		Name: "buying", Value: "CODE:ISSUER", Usage: "the asset that the offers buy, as CODE:ISSUER or native", NoFlag: true, Required: true,
		Codec: single(func(q *Query) *xdr.Asset { return &q.Buying }, ParseAsset, xdr.Asset.StringCanonical),
	}

	tokenField = Field{
		Name: "asset", Value: "CODE:ISSUER", Usage: "the asset, as CODE:ISSUER or native, or a token's C... address", NoFlag: true, Required: true,
		Codec: Codec{Set: setToken, Get: func(q *Query) []string { return slices.Concat(getHolding(q), ContractField.Get(q)) }},
	}
	addressField = Field{
		Name: "address", Value: "address", Usage: "the G... account or the C... contract", NoFlag: true, Required: true,
		Codec: optional(func(q *Query) **xdr.ScAddress { return &q.Address }, ParseHolder, FormatAddress),
	}
	oneContractField = Field{Name: "contract", Value: "C...", Usage: "the contract's address", NoFlag: true, Required: true, Codec: ContractField.Codec}

	sinceField = Field{
		Name: "since", Value: "ledger", Usage: "list the changes after this ledger or time (default: the oldest that is kept, or in a feed the newest)",
		Codec: ledgerOrTime(nonZero(func(q *Query) *uint32 { return &q.Since }), timeAt(func(q *Query) **time.Time { return &q.SinceTime })),
	}
	// untilField is another name for the ledger that every query takes, so a client sends that.
	untilField = Field{
		Name: "until", Value: "ledger", Usage: "list the changes up to and including this ledger or time (default: the newest)", Excludes: []string{"ledger", "at"},
		Codec: Codec{
			Set: ledgerOrTime(optional(func(q *Query) **uint32 { return &q.Ledger }, ParseCount(1), decimal), timeAt(func(q *Query) **time.Time { return &q.Time })).Set,
			Get: func(*Query) []string { return nil },
		},
	}
	netField = Field{
		Name: "net", Usage: "give one row for each key, with the difference between the two ledgers",
		Codec: boolean(func(q *Query) *bool { return &q.Net }),
	}

	liveOnlyField = Field{
		Name: "liveOnly", Usage: "leave out the hot archive", NoFlag: true,
		Codec: boolean(func(q *Query) *bool { return &q.LiveOnly }),
	}
)

// setHolding reads an asset, or a pool that is given by address or in hex.
func setHolding(q *Query, text string) error {
	held, err := ParseHolding(text)
	q.Asset, q.Pool = held.Asset, held.Pool
	return err
}

// setToken reads an asset, or a token's contract.
func setToken(q *Query, text string) (err error) {
	if name := strings.ToUpper(strings.TrimFunc(text, isFiller)); strings.HasPrefix(name, "C") && !creditLike.MatchString(name) && len(name) > len("TWELVELETTER") {
		return ContractField.Set(q, text)
	}
	asset, err := ParseAsset(text)
	q.Asset = &asset
	return err
}

func getHolding(q *Query) []string {
	switch {
	case q.Asset != nil:
		return []string{q.Asset.StringCanonical()}
	case q.Pool != nil:
		return []string{strkey.MustEncode(strkey.VersionByteLiquidityPool, q.Pool[:])}
	default:
		return nil
	}
}

func addName(q *Query, text string) error {
	name, err := ParseExactName(text)
	q.Names = append(q.Names, name)
	return err
}

func encodeKey(key xdr.LedgerKeyView) string { return base64.StdEncoding.EncodeToString(key) }
