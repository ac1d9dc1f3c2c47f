// Serves the source, rebuilt at each load of the page, and forwards the API to the server at ERELONG_URL.

import { createServer, request as forward } from "node:http";
import { extname } from "node:path";
import { bundle } from "./bundle.ts";

const upstream = new URL(process.env.ERELONG_URL ?? "http://127.0.0.1:7420");
const port = Number(process.env.PORT ?? 7400);
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

let files = new Map<string, string>();

createServer(async (request, response) => {
  const { url: path = "/", method, headers } = request;
  const fail = (error: unknown) => response.writeHead(502).end(String(error));
  if (path.startsWith("/v1/")) {
    const forwarded = forward(upstream, { path, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    return request.pipe(forwarded.on("error", fail));
  }
  try {
    if (path === "/") files = await bundle();
  } catch (error) {
    return fail(error);
  }
  const name = path === "/" ? "index.html" : path.replace("/dashboard/", "");
  response.writeHead(files.has(name) ? 200 : 404, { "Content-Type": TYPES[extname(name)] ?? "text/plain" });
  return response.end(files.get(name));
}).listen(port, "127.0.0.1", () => console.log(`http://127.0.0.1:${port}, with the API of ${upstream.origin}`));
