// The nodes, and whether they have a leader.

import { CircleCheck, Lock } from "lucide-preact";
import { hasStatus, read } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import type { Cluster, ClusterNode } from "../api/types.ts";
import { Badge, Card, Facts, Notice } from "../ui/basics.tsx";
import { number } from "../ui/format.ts";
import { PageHead } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";

/** Only an admin may ask how each node is. Anyone may ask who they are. */
async function readCluster(signal: AbortSignal): Promise<Cluster> {
  try {
    return await read("cluster/status", {}, signal);
  } catch (error) {
    if (hasStatus(error, 403)) return read("cluster", {}, signal);
    throw error;
  }
}

export function ClusterPage() {
  const live = useLive("cluster", readCluster);
  const nodes = (cluster: Cluster) => (
    <>
      <Verdict cluster={cluster} />
      <div class="nodes">
        {cluster.voters.map((node) => (
          <Node
            key={node.id}
            node={node}
            role={node.id === cluster.leader ? "Leader" : "Follower"}
            asked={cluster.node}
          />
        ))}
        {cluster.learners?.map((node) => (
          <Node key={node.id} node={node} role="Catching up" asked={cluster.node} />
        ))}
      </div>
    </>
  );
  const { node, term } = live.data ?? {};
  return (
    <>
      <PageHead title="Cluster" summary={node && `As node ${node} sees it${term ? `, in term ${number(term)}` : ""}`} />
      <Loaded live={live}>{nodes}</Loaded>
    </>
  );
}

function Verdict({ cluster: { leader, voters } }: { cluster: Cluster }) {
  const up = voters.filter((node) => node.reachable).length;
  const quorum = Math.floor(voters.length / 2) + 1;
  if (leader === null) {
    return (
      <Notice tone="dead" title="No leader.">
        Nothing is sent or leased until {quorum} of the {voters.length} nodes can reach each other.
      </Notice>
    );
  }
  if (voters.some((node) => node.reachable === undefined)) {
    return (
      <Notice tone="paused" icon={Lock} title={`Node ${leader} leads.`}>
        The health of each node shows only to a key with the grant <code>admin</code>.
      </Notice>
    );
  }
  if (up < voters.length) {
    return (
      <Notice tone="late" title="Degraded.">
        {up} of {voters.length} nodes answer, and work needs {quorum}. Bring the rest back, or replace them.
      </Notice>
    );
  }
  return (
    <Notice tone="completed" icon={CircleCheck} title="Healthy.">
      {voters.length === 1
        ? "This is a single server."
        : `All ${voters.length} nodes answer, and node ${leader} leads.`}
    </Notice>
  );
}

function Node({ node, role, asked }: { node: ClusterNode; role: string; asked: number }) {
  const { id, address, reachable, applied, lag, clock_offset_micros: offset, problem } = node;
  const badge =
    reachable === false ? (
      <Badge tone="dead">Unreachable</Badge>
    ) : (
      <Badge tone={role === "Leader" ? "active" : "paused"}>{role}</Badge>
    );
  const clock = (micros: number) =>
    `${(Math.abs(micros) / 1000).toFixed(1)} ms ${micros < 0 ? "behind" : "ahead of"} node ${asked}`;
  return (
    <Card title={`Node ${id}`} aside={badge}>
      <Facts
        facts={[
          ["Address", <code>{address}</code>],
          ["Log entry", typeof applied === "number" && number(applied)],
          ["Lag", typeof lag === "number" && (lag === 0 ? "None" : `${number(lag)} in the log`)],
          ["Clock", id !== asked && typeof offset === "number" && clock(offset)],
          ["Problem", problem && <span class="failure">{problem}</span>],
        ]}
      />
    </Card>
  );
}
