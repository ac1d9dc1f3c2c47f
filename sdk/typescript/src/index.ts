export { Client } from "./client.ts";
export { Commit } from "./commit.ts";
export { ErelongError, type ErrorCode } from "./errors.ts";
export { GiveUp, Retry, Snooze, type Summary } from "./worker/outcomes.ts";

export type * from "./options.ts";
export type { Principals } from "./principals.ts";
export type { Queue } from "./queue.ts";
export type { ClientOptions } from "./remote/config.ts";
export type * from "./replies.ts";
export type { Sagas } from "./sagas.ts";
export type { Schedules } from "./schedules.ts";
export type { Duration, Instant } from "./time.ts";
export type { Handler, WorkOptions } from "./worker/plan.ts";
