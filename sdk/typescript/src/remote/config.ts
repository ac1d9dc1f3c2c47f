// Finding the server and the key, as the command line does.

import { readFileSync } from "node:fs";
import { invalid, refuseUnknown } from "../errors.ts";
import { type Duration, toMilliseconds } from "../time.ts";

const DEFAULT_URL = "http://127.0.0.1:7420";
const DEFAULT_KEY_FILE = "erelong-data/admin.key";
export const PATIENCE_MAX_MS = 600_000;

export interface ClientOptions {
  /** One server, or every node of a cluster. By default `ERELONG_URL`, or `http://127.0.0.1:7420`. */
  url?: string | readonly string[] | undefined;
  /** By default `ERELONG_KEY`, or the text of `ERELONG_KEY_FILE` or `erelong-data/admin.key`. */
  key?: string | undefined;
  /** A PEM file of the certificates to trust for `https`. By default `ERELONG_CA_FILE`, or those of Node.js. */
  caFile?: string | undefined;
  /** How long to retry after a call's first passing failure: 30 s by default, and 10 min at most. */
  retryDeadline?: Duration;
  /** For making one connection: 5 s by default. */
  connectTimeout?: Duration;
  /** For one request: 30 s by default. A lease gets its `wait` on top. */
  requestTimeout?: Duration;
  /** With several URLs, how long a call waits before it checks on its node: 1 s by default. */
  hangCheck?: Duration;
}

export interface Config {
  urls: URL[];
  key: string;
  ca: string | undefined;
  retryDeadlineMs: number;
  connectTimeoutMs: number;
  requestTimeoutMs: number;
  hangCheckMs: number;
}

export function configure({
  url = process.env.ERELONG_URL || DEFAULT_URL,
  key = process.env.ERELONG_KEY || undefined,
  caFile = process.env.ERELONG_CA_FILE,
  retryDeadline = "30s",
  connectTimeout = "5s",
  requestTimeout = "30s",
  hangCheck = "1s",
  ...rest
}: ClientOptions): Config {
  refuseUnknown(rest);
  const urls = (typeof url === "string" ? url.split(",") : url).map(parseUrl);
  if (urls.length === 0) throw invalid("url: the list is empty; give at least one");
  key = (key ?? findKey(urls)).trim();
  if (!/^[!-~]+$/.test(key)) throw invalid("key: it is empty or is not visible ASCII; give the key as it was issued");
  return {
    urls,
    key,
    ca: caFile ? read("caFile", caFile, "give a PEM file of the server's CA") : undefined,
    retryDeadlineMs: patience("retryDeadline", retryDeadline, 0),
    connectTimeoutMs: patience("connectTimeout", connectTimeout),
    requestTimeoutMs: patience("requestTimeout", requestTimeout),
    hangCheckMs: patience("hangCheck", hangCheck),
  };
}

function parseUrl(text: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !/[@?#]/.test(text)) return url;
  // The URL is not quoted: it may hold a password, or be the key given in the wrong place.
  throw invalid("url: write it as http://HOST:PORT or https://HOST:PORT, with no user or query");
}

function findKey(urls: URL[]): string {
  const advice = "pass `key`, or set ERELONG_KEY";
  const file = process.env.ERELONG_KEY_FILE;
  if (!file && !urls.every(({ hostname }) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname))) {
    throw invalid(`key: ${DEFAULT_KEY_FILE} is only sent to this machine; ${advice}`);
  }
  return read("key", file || DEFAULT_KEY_FILE, advice);
}

function read(name: string, file: string, advice: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (cause) {
    throw invalid(`${name}: cannot read ${file} (${(cause as NodeJS.ErrnoException).code}); ${advice}`);
  }
}

function patience(name: string, value: Duration, leastMs = 1): number {
  const length = toMilliseconds(name, value);
  if (length < leastMs || length > PATIENCE_MAX_MS) {
    throw invalid(`${name}: it is out of range; give ${leastMs} ms to 10 minutes`);
  }
  return Math.ceil(length);
}
