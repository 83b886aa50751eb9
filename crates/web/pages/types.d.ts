// The JSON of the operations that the dashboard calls, as far as it reads it.

type Page = { id: string; params: Record<string, string | undefined>; signal: AbortSignal };
type View = (page: Page) => Promise<import("./dom.js").Child>;

type List<Item> = { items: Item[]; next: number | null };
type Usage = { input: number; cache_read: number; cache_write: number; output: number };
type Spending = { usage: Usage; cost_usd: number | null; known_cost_usd: number; responses: number };
type Calls = { calls: number; failures: number };
type Percentiles = { p50_ms: number; p95_ms: number };
type Figures = Spending & {
  turns: number;
  outcomes: Record<string, number>;
  latency: Percentiles | null;
  first_token: Percentiles | null;
  tools: Calls;
};
type Series = Figures & { key: string | null; costs_usd: number[]; tokens: number[] };
type Trends = Record<"agents" | "models" | "projects", Series[]> & {
  step: "hour" | "day" | "week" | "month";
  periods: (Figures & { since: number; until: number })[];
  total: Figures;
  tools: (Calls & { name: string })[];
  unpriced: string[];
};
type Leader = { session: string; value: number; at: string; title: string };
type Space = { total: number; free: number };
type Machine = {
  cpu: { name: string; cores: number; load: number };
  memory: Space;
  disk?: Space;
  gpus?: { name: string; memory?: Space; busy_percent?: number; celsius?: number }[];
  sessions: Record<string, number>;
};

type State =
  "created" | "queued" | "working" | "waiting" | "pausing" | "paused" | "idle" | "stopping" | "stopped" | "archived";
type Session = Spending & {
  id: string;
  executor: string;
  parent: string | null;
  project: string;
  title: string;
  started_at: string;
  active_at: string;
  turns: number;
  outcome: string | null;
  /** These three are there only for a session that the node runs. */
  state?: State;
  name?: string | null;
  branch?: string | null;
};
type Chapter = {
  turn: number;
  event: number;
  started_at: number;
  duration_ms: number | null;
  prompt: string;
  outcome: string | null;
};
type Counter = "turns" | "steps" | "tool_calls" | "tool_errors" | "failed_commands" | "compactions" | "duration_ms";
type Outline = Session & {
  record: Record<Counter | "test_runs" | "tests_run" | "tests_passed", number>;
  chapters: Chapter[];
  subagents: Session[];
  files: { path: string; turns: number[] }[];
};
type CheckReport = {
  status: string | { could_not_run: string };
  tests: { passed: number; failed: number; failing: string[] } | null;
  excerpt: string;
};
type Reply = { text: string; reasoning?: string; calls?: { id: string; name: string; arguments: string }[] };
type Logged = { id: number; at: number; abridged: boolean } & (
  | { type: "turn_started"; prompt: string }
  | { type: "steered" | "finding"; text: string }
  | { type: "replied"; reply: Reply; subjects?: string[] }
  | { type: "tool_answered"; result: { call: string; name: string; text: string; ok: boolean } }
  | {
      type: "changed";
      by: "tool" | "command" | "check" | "person" | "unknown";
      changes: { path: string }[];
      patch?: string;
    }
  | {
      type: "checked";
      subject: "work" | "baseline" | "original_tests" | "new_tests";
      command: string;
      report: CheckReport;
    }
  | { type: "decided"; action: string; reason: string; decision: "once" | "always" | "refused"; by: string }
  | { type: "turn_ended"; result: { outcome: string; reason: string; steps: number; usage: Usage; changed: string[] } }
  | {
      type: "reviewed";
      model: string;
      verdict: string;
      summary: string;
      comments: { path: string; line: number | null; text: string }[];
    }
  | { type: "judged"; model: string; completion: number; adherence: number; efficiency: number; comment: string }
  | { type: "faulted"; error: string }
  | { type: "planned"; plan: string }
  | { type: "compacted"; summary: string | null }
  | { type: "restored"; turn: number; direction: "undo" | "rollback" | "redo" }
  | { type: "rewound"; turn: number }
  | { type: "mode_set"; name: string | null }
  | { type: "forked"; from: string }
);
type Stretch = {
  id: string;
  parent: string | null;
  kind: string;
  name: string;
  subject: string;
  started_at: number;
  duration_ms: number;
  failed: boolean;
  message: string | null;
  attributes: Record<string, unknown> | null;
};
type Waterfall = { session: string | null; items: Stretch[]; truncated: boolean };
type Trace = {
  id: string;
  service: string;
  name: string;
  started_at: number;
  duration_ms: number;
  spans: number;
  failed: number;
};

type Approval = {
  id: string;
  session: string;
  at: number;
  action: string;
  reason: string;
  patch: string | null;
  always: string | null;
};
type Question = { id: string; session: string; at: number; text: string; choices: string[] };
type Tile = Spending & {
  session: string;
  name: string | null;
  parent: string | null;
  state: State;
  in_node: boolean;
  executor: string;
  project: string;
  branch: string | null;
  title: string;
  action: string;
  outcome: string | null;
  approval: Approval | null;
};
type Landing = Record<"id" | "session" | "target" | "state" | "reason", string> & {
  name: string | null;
  queued_at: number;
};
type Hold = { id: string; at: number; reason: string; stops: boolean; projects: string[]; connections: string[] };

type Finding = Record<"session" | "kind" | "subject" | "severity" | "evidence" | "suggestion", string> & {
  raised_at: number;
  delivered_at: number | null;
  cleared_at: number | null;
};
type Note = {
  id: number;
  text: string;
  category: string;
  tags: string[];
  project: string | null;
  origin: { session: string; turn: number } | null;
  at: number;
};
type Cell = string | number | null;
type Rows = { columns: string[]; rows: Cell[][]; truncated: boolean };
type SavedView = { name: string; query: string; chart: string };

type Change =
  | `session ${"send" | "pause" | "resume" | "stop"}`
  | `approval ${"allow" | "deny"}`
  | `memory ${"add" | "forget"}`
  | "question answer"
  | "view remove";

type Operations = Record<Change, unknown> & {
  "metrics trends": Trends;
  "metrics leaders": List<Leader>;
  "metrics machine": Machine;
  "session list": List<Session>;
  "session outline": Outline;
  "session replay": { items: Logged[]; next: number; has_earlier: boolean; has_later: boolean };
  "session spans": Waterfall;
  "session diff": { diff: string; undone: boolean; truncated: boolean };
  "session create": { session: string };
  "session land": Landing;
  "session landings": List<Landing>;
  search: List<Record<"session" | "executor" | "project" | "at" | "role" | "title" | "snippet", string>>;
  top: List<Tile>;
  "approval list": List<Approval>;
  "question list": List<Question>;
  "hold list": List<Hold>;
  findings: List<Finding> & { kinds: { kind: string; raised: number; delivered: number; acted_on: number }[] };
  "memory list": List<Note>;
  "memory search": List<Note>;
  "trace list": List<Trace>;
  "trace show": Waterfall;
  sql: Rows;
  "view list": List<SavedView>;
  "view save": SavedView;
};
