// Usage: node client.cjs URL ACCOUNT CONTRACT KEY...
// Prints what @stellar/stellar-sdk makes of the server. CommonJS, since only require looks in NODE_PATH.
const { rpc, xdr, nativeToScVal, scValToNative } = require("@stellar/stellar-sdk");

async function main(url, account, contract, ...keys) {
  const server = new rpc.Server(url, { allowHttp: true });
  const health = await server.getHealth();
  console.log("health", health.status, health.latestLedger);
  const network = await server.getNetwork();
  console.log("network", network.passphrase, network.protocolVersion);
  console.log("account", (await server.getAccount(account)).sequenceNumber());
  console.log("wasm", (await server.getContractWasmByContractId(contract)).length);
  const data = await server.getContractData(contract, nativeToScVal("live", { type: "symbol" }));
  console.log("data", scValToNative(data.val.contractData.val), data.liveUntilLedgerSeq);
  const found = await server.getLedgerEntries(...keys.map((key) => xdr.LedgerKey.fromXdr(key, "base64")));
  console.log("ledger", found.latestLedger);
  for (const entry of found.entries) console.log("entry", entry.lastModifiedLedgerSeq, entry.liveUntilLedgerSeq);
  await server.getFeeStats().catch((error) => console.log("refused", error.code));
  console.log("version", (await server.getVersionInfo()).protocolVersion);
  await server.getLatestLedger().catch((error) => console.log("latest without meta", error.name));
}

main(...process.argv.slice(2));
