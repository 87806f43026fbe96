// Reads lines of "TYPE BASE64" and answers each with a line: the JSON that the
// Rust implementation prints, or "refused: " and its reason.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

// Only require's resolver looks in NODE_PATH.
const main = pathToFileURL(createRequire(import.meta.url).resolve("@stellar/stellar-xdr-json"));
const { initSync, decode } = await import(main);
initSync(readFileSync(new URL("stellar_xdr_json_bg.wasm", main)));

const answers = [];
for await (const line of createInterface({ input: process.stdin })) {
  const [type, base64] = line.split(" ");
  try {
    answers.push(decode(type, base64));
  } catch (reason) {
    answers.push(`refused: ${reason}`);
  }
}
process.stdout.write(answers.join("\n"));
