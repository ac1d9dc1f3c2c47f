// Turns the source into the files that the binary serves.

import { build } from "esbuild";
import { readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";

const ROOT = join(import.meta.dirname, "..");
export const ASSETS = join(ROOT, "../crates/erelong-server/assets/dashboard");

/** The text of each file, by name. */
export async function bundle(): Promise<Map<string, string>> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [
      { in: "src/main.tsx", out: "app" },
      { in: "src/styles/main.css", out: "app" },
    ],
    outdir: ASSETS,
    target: ["chrome123", "firefox128", "safari17.5"],
    format: "esm",
    bundle: true,
    minify: true,
    legalComments: "none",
    banner: { js: "// Built from dashboard/. The licences of the libraries in it are in licences.txt." },
    metafile: true,
    write: false,
  });
  const files = new Map(outputFiles.map((file) => [basename(file.path), file.text]));
  for (const [name, text] of await filesIn(join(ROOT, "public"))) files.set(name, text);
  return files.set("licences.txt", await licences(Object.keys(metafile.inputs)));
}

export async function filesIn(folder: string): Promise<Map<string, string>> {
  const read = async (name: string) => [name, await readFile(join(folder, name), "utf8")] as const;
  return new Map(await Promise.all((await readdir(folder)).map(read)));
}

async function licences(inputs: string[]): Promise<string> {
  const packages = new Set(inputs.flatMap((path) => /^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []));
  const notice = async (name: string) =>
    `${name}\n\n${await readFile(join(ROOT, "node_modules", name, "LICENSE"), "utf8")}`;
  return (await Promise.all([...packages].sort().map(notice))).join("\n---\n\n");
}
