// The health of three real nodes.

import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { Api, Process } from "./support/server.ts";
import { eventually, inTab, sees, shows } from "./support/world.ts";

test("the cluster's page shows the leader, then a node that stops answering", async () => {
  await using trial = await Process.start("cluster", "trial", "--port", "0");
  const nodes = [];
  while (nodes.length < 3) nodes.push(await trial.printed(/Node (\d) is listening on (\S+), as process (\d+)/));
  const [keyFile] = await trial.printed(/ERELONG_KEY_FILE=(.*)/);
  const key = (await readFile(keyFile, "utf8")).trim();
  const keyed = (url: string) => new Api(url, key);
  const { leader } = await eventually(() => keyed(nodes[0][1]).call<{ leader: number }>("GET", "cluster"));
  const [[, url], [silentId, , silentPid]] = nodes.filter(([id]) => Number(id) !== leader);

  await inTab(keyed(url), async (page) => {
    await page.goto(`${url}/#/cluster`);
    await sees(page, "All 3 nodes answer");
    await shows(page.locator(".badge").filter({ hasText: "Leader" }), "Leader");

    process.kill(Number(silentPid), "SIGSTOP");
    try {
      await sees(page, "2 of 3 nodes answer");
      await shows(page.getByRole("region", { name: `Node ${silentId}` }).locator(".badge"), "Unreachable");
    } finally {
      process.kill(Number(silentPid), "SIGCONT");
    }
  });
});
