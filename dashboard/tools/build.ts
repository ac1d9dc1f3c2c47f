// Writes the built files, which are committed so that compiling the binary needs no Node.js.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ASSETS, bundle } from "./bundle.ts";

await mkdir(ASSETS, { recursive: true });
for (const [name, text] of await bundle()) {
  await writeFile(join(ASSETS, name), text);
  console.log(`${name}: ${Buffer.byteLength(text)} bytes`);
}
