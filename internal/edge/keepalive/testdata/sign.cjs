// Usage: node sign.cjs < ENVELOPES
// Prints what @stellar/stellar-sdk makes of each line, and its size once a throwaway key has signed it.
const { Keypair, Networks, SorobanDataBuilder, TransactionBuilder } = require("@stellar/stellar-sdk");

for (const line of require("node:fs").readFileSync(0, "utf8").trim().split("\n")) {
  const tx = TransactionBuilder.fromXDR(line, Networks.FUTURENET);
  const [op] = tx.operations;
  const data = new SorobanDataBuilder(tx.toEnvelope().v1.tx.ext.sorobanData);
  tx.sign(Keypair.random());
  const size = Buffer.from(tx.toXDR(), "base64").length;
  console.log(tx.source, tx.sequence, tx.fee, op.type, op.extendTo ?? "-", data.getReadOnly().length, data.getReadWrite().length, size);
}
