package xdrjson_test

import (
	"math"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// An example pairs a value with its JSON. TestMatchesRust confirms the
// examples of this file with the Rust implementation.
type example[T any] struct {
	name  string
	value T
	want  string
}

const (
	accountJSON  = `"GCVQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABJJ3"`
	contractJSON = `"CCVQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAANMC"`
	poolJSON     = `"LCVQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAUGP"`
	balanceJSON  = `"BAAKWAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACRP4"`
	hashJSON     = `"ab00000000000000000000000000000000000000000000000000000000000000"`
)

var (
	hash     = xdr.Hash{0xab}
	account  = xdr.AccountId{Ed25519: new(xdr.Uint256(hash))}
	contract = xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: new(xdr.ContractId(hash))}
	balance  = xdr.ClaimableBalanceId{V0: &hash}
	usd      = xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum4, AlphaNum4: &xdr.AlphaNum4{AssetCode: xdr.AssetCode4{'U', 'S', 'D'}, Issuer: account}}
	oddAsset = xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum12, AlphaNum12: &xdr.AlphaNum12{AssetCode: xdr.AssetCode12{'A', 0, 0xff}, Issuer: account}}
	void     = xdr.ScVal{Type: xdr.ScValTypeScvVoid}
)

// must unwraps the result of one of the SDK's union constructors.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vec(items ...xdr.ScVal) xdr.ScVal {
	return must(xdr.NewScVal(xdr.ScValTypeScvVec, new(xdr.ScVec(items))))
}

func storageKey(key xdr.ScVal) xdr.LedgerKey {
	return must(xdr.NewLedgerKey(xdr.LedgerEntryTypeContractData, xdr.LedgerKeyContractData{Contract: contract, Key: key}))
}

func storageKeyJSON(key string) string {
	return `{"contract_data":{"contract":` + contractJSON + `,"key":` + key + `,"durability":"temporary"}}`
}

var dataExamples = []example[xdr.LedgerEntryData]{
	{
		"account",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeAccount, xdr.AccountEntry{
			AccountId: account, Balance: math.MaxInt64, SeqNum: 7, NumSubEntries: 1, HomeDomain: "example.org",
			Thresholds: xdr.Thresholds{1, 2, 3, 255},
			Signers:    []xdr.Signer{{Key: xdr.SignerKey{Ed25519: account.Ed25519}, Weight: 9}},
			Ext: xdr.AccountEntryExt{V: 1, V1: &xdr.AccountEntryExtensionV1{Ext: xdr.AccountEntryExtensionV1Ext{
				V: 2, V2: &xdr.AccountEntryExtensionV2{SignerSponsoringIDs: []xdr.SponsorshipDescriptor{nil, &account}},
			}}},
		})),
		`{"account":{"account_id":` + accountJSON + `,"balance":"9223372036854775807","seq_num":"7","num_sub_entries":1,` +
			`"inflation_dest":null,"flags":0,"home_domain":"example.org","thresholds":"010203ff",` +
			`"signers":[{"key":` + accountJSON + `,"weight":9}],"ext":{"v1":{"liabilities":{"buying":"0","selling":"0"},` +
			`"ext":{"v2":{"num_sponsored":0,"num_sponsoring":0,"signer_sponsoring_i_ds":[null,` + accountJSON + `],"ext":"v0"}}}}}}`,
	},
	{
		"trustline",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeTrustline, xdr.TrustLineEntry{
			AccountId: account, Asset: usd.ToTrustLineAsset(), Balance: 5, Limit: 10, Flags: 1,
		})),
		`{"trustline":{"account_id":` + accountJSON + `,"asset":{"credit_alphanum4":{"asset_code":"USD","issuer":` + accountJSON + `}},` +
			`"balance":"5","limit":"10","flags":1,"ext":"v0"}}`,
	},
	{
		"offer",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeOffer, xdr.OfferEntry{
			SellerId: account, OfferId: 3, Buying: oddAsset, Amount: 4, Price: xdr.Price{N: -1, D: 2},
		})),
		`{"offer":{"seller_id":` + accountJSON + `,"offer_id":"3","selling":"native",` +
			`"buying":{"credit_alphanum12":{"asset_code":"A\\0\\xff\\0\\0","issuer":` + accountJSON + `}},` +
			`"amount":"4","price":{"n":-1,"d":2},"flags":0,"ext":"v0"}}`,
	},
	{
		"data",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeData, xdr.DataEntry{
			AccountId: account, DataName: "\x00\t\n\r\x1b\x7f\\\"'<é", DataValue: xdr.DataValue("hi"),
		})),
		`{"data":{"account_id":` + accountJSON + `,"data_name":"\\0\\t\\n\\r\\x1b\\x7f\\\\\"'<\\xc3\\xa9","data_value":"6869","ext":"v0"}}`,
	},
	{
		"claimable_balance",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeClaimableBalance, xdr.ClaimableBalanceEntry{
			BalanceId: balance, Amount: 8,
			Claimants: []xdr.Claimant{{V0: &xdr.ClaimantV0{
				Destination: account,
				Predicate: must(xdr.NewClaimPredicate(xdr.ClaimPredicateTypeClaimPredicateOr, []xdr.ClaimPredicate{
					must(xdr.NewClaimPredicate(xdr.ClaimPredicateTypeClaimPredicateNot, &xdr.ClaimPredicate{})),
					must(xdr.NewClaimPredicate(xdr.ClaimPredicateTypeClaimPredicateBeforeAbsoluteTime, xdr.Int64(60))),
				})),
			}}},
		})),
		`{"claimable_balance":{"balance_id":` + balanceJSON + `,"claimants":[{"claimant_type_v0":{"destination":` + accountJSON + `,` +
			`"predicate":{"or":[{"not":"unconditional"},{"before_absolute_time":"60"}]}}}],"asset":"native","amount":"8","ext":"v0"}}`,
	},
	{
		"liquidity_pool",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeLiquidityPool, xdr.LiquidityPoolEntry{
			LiquidityPoolId: xdr.PoolId(hash),
			Body: xdr.LiquidityPoolEntryBody{ConstantProduct: &xdr.LiquidityPoolEntryConstantProduct{
				Params: xdr.LiquidityPoolConstantProductParameters{Fee: 30}, ReserveA: 1, ReserveB: 2,
			}},
		})),
		`{"liquidity_pool":{"liquidity_pool_id":` + poolJSON + `,"body":{"liquidity_pool_constant_product":{` +
			`"params":{"asset_a":"native","asset_b":"native","fee":30},"reserve_a":"1","reserve_b":"2",` +
			`"total_pool_shares":"0","pool_shares_trust_line_count":"0"}}}}`,
	},
	{
		"contract_data",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeContractData, xdr.ContractDataEntry{
			Contract: contract, Durability: xdr.ContractDataDurabilityPersistent,
			Key: vec(must(xdr.NewScVal(xdr.ScValTypeScvSymbol, xdr.ScSymbol("Balance"))), must(xdr.NewScVal(xdr.ScValTypeScvAddress, contract))),
			Val: must(xdr.NewScVal(xdr.ScValTypeScvMap, &xdr.ScMap{{
				Key: must(xdr.NewScVal(xdr.ScValTypeScvSymbol, xdr.ScSymbol("amount"))),
				Val: must(xdr.NewScVal(xdr.ScValTypeScvI128, xdr.Int128Parts{Lo: 1000})),
			}})),
		})),
		`{"contract_data":{"ext":"v0","contract":` + contractJSON + `,"key":{"vec":[{"symbol":"Balance"},{"address":` + contractJSON + `}]},` +
			`"durability":"persistent","val":{"map":[{"key":{"symbol":"amount"},"val":{"i128":"1000"}}]}}}`,
	},
	{
		"contract_code",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeContractCode, xdr.ContractCodeEntry{Hash: hash, Code: []byte("\x00asm")})),
		`{"contract_code":{"ext":"v0","hash":` + hashJSON + `,"code":"0061736d"}}`,
	},
	{
		"config_setting",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeConfigSetting, must(xdr.NewConfigSettingEntry(
			xdr.ConfigSettingIdConfigSettingContractHistoricalDataV0, xdr.ConfigSettingContractHistoricalDataV0{FeeHistorical1Kb: 16},
		)))),
		`{"config_setting":{"contract_historical_data_v0":{"fee_historical1_kb":"16"}}}`,
	},
	{
		"ttl",
		must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeTtl, xdr.TtlEntry{KeyHash: hash, LiveUntilLedgerSeq: math.MaxUint32})),
		`{"ttl":{"key_hash":` + hashJSON + `,"live_until_ledger_seq":4294967295}}`,
	},
}

var extExamples = []example[xdr.LedgerEntryExt]{
	{"none", xdr.LedgerEntryExt{}, `"v0"`},
	{
		"sponsored",
		xdr.LedgerEntryExt{V: 1, V1: &xdr.LedgerEntryExtensionV1{SponsoringId: &account}},
		`{"v1":{"sponsoring_id":` + accountJSON + `,"ext":"v0"}}`,
	},
}

var keyExamples = []example[xdr.LedgerKey]{
	{
		"pool share",
		must(xdr.NewLedgerKey(xdr.LedgerEntryTypeTrustline, xdr.LedgerKeyTrustLine{
			AccountId: account, Asset: must(xdr.NewTrustLineAsset(xdr.AssetTypeAssetTypePoolShare, xdr.PoolId(hash))),
		})),
		`{"trustline":{"account_id":` + accountJSON + `,"asset":{"pool_share":` + poolJSON + `}}}`,
	},
	{
		"setting",
		must(xdr.NewLedgerKey(xdr.LedgerEntryTypeConfigSetting, xdr.LedgerKeyConfigSetting{ConfigSettingId: xdr.ConfigSettingIdConfigSettingStateArchival})),
		`{"config_setting":{"config_setting_id":"state_archival"}}`,
	},
	storageExample("instance", xdr.ScValTypeScvLedgerKeyContractInstance, struct{}{}, `"ledger_key_contract_instance"`),
	storageExample("absent vec", xdr.ScValTypeScvVec, (*xdr.ScVec)(nil), `{"vec":null}`),
	storageExample("empty vec", xdr.ScValTypeScvVec, new(xdr.ScVec), `{"vec":[]}`),
	storageExample("minus one", xdr.ScValTypeScvI128, xdr.Int128Parts{Hi: -1, Lo: math.MaxUint64}, `{"i128":"-1"}`),
	storageExample("2^64", xdr.ScValTypeScvU128, xdr.UInt128Parts{Hi: 1}, `{"u128":"18446744073709551616"}`),
	storageExample("-2^255", xdr.ScValTypeScvI256, xdr.Int256Parts{HiHi: math.MinInt64},
		`{"i256":"-57896044618658097711785492504343953926634992332820282019728792003956564819968"}`),
	storageExample("2^255", xdr.ScValTypeScvU256, xdr.UInt256Parts{HiHi: 1 << 63},
		`{"u256":"57896044618658097711785492504343953926634992332820282019728792003956564819968"}`),
	storageExample("error", xdr.ScValTypeScvError,
		must(xdr.NewScError(xdr.ScErrorTypeSceWasmVm, xdr.ScErrorCodeScecIndexBounds)), `{"error":{"wasm_vm":"index_bounds"}}`),
	storageExample("muxed address", xdr.ScValTypeScvAddress,
		must(xdr.NewScAddress(xdr.ScAddressTypeScAddressTypeMuxedAccount, xdr.MuxedEd25519Account{Id: 5, Ed25519: xdr.Uint256(hash)})),
		`{"address":"MCVQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAW434"}`),
}

func storageExample[T any](name string, kind xdr.ScValType, value T, want string) example[xdr.LedgerKey] {
	return example[xdr.LedgerKey]{name, storageKey(must(xdr.NewScVal(kind, value))), storageKeyJSON(want)}
}
