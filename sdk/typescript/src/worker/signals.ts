// Draining every worker of this process at its first SIGINT or SIGTERM.

const SIGNALS = ["SIGINT", "SIGTERM"] as const;
const stops = new Set<() => void>();

export function onSignal(stop: () => void): Disposable {
  stops.add(stop);
  for (const signal of SIGNALS) if (process.listenerCount(signal, stopAll) === 0) process.on(signal, stopAll);
  return {
    [Symbol.dispose]() {
      stops.delete(stop);
      if (stops.size === 0) stopListening();
    },
  };
}

function stopAll(): void {
  // So a second signal does what the first would have done without a worker.
  stopListening();
  for (const stop of stops) stop();
}

function stopListening(): void {
  for (const signal of SIGNALS) process.off(signal, stopAll);
}
