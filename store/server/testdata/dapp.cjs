// Usage: node dapp.cjs URL HOLDER ISSUER
// Makes the calls of a dapp that has the server as its only RPC URL.
const { rpc, Asset } = require("@stellar/stellar-sdk");

async function main(url, holder, issuer) {
  const server = new rpc.Server(url, { allowHttp: true });
  const latest = await server.getLatestLedger();
  console.log("latest", latest.sequence, latest.id);
  console.log("header", latest.headerXdr.ledgerSeq);
  console.log("meta", latest.metadataXdr.value.ledgerHeader.header.ledgerSeq);
  const { balanceEntry, latestLedger } = await server.getAssetBalance(holder, new Asset("USD", issuer));
  console.log("balance", balanceEntry.amount, balanceEntry.authorized, latestLedger);
  console.log("forwarded", (await server.getFeeStats()).latestLedger);
}

main(...process.argv.slice(2));
