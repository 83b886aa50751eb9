// Traces from any OTLP source: the latest, and one as a waterfall.

import { link, sessionLink } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, duration, moment, whole } from "../format.js";
import { searchBox, segments } from "../parts/controls.js";
import { badge, empty, facts, heading, meter, pager, rowLink, table, when } from "../parts/layout.js";
import { waterfall } from "../parts/waterfall.js";

/** @type {View} */
export async function traces({ params: { q, show = "all", from } }) {
  const page = await call("trace list", { name: q, failed: show === "failed", from, limit: 50 });
  const longest = Math.max(...page.items.map((it) => it.duration_ms));
  const rows = table(page.items, [
    [
      "Trace",
      (it) => [
        rowLink(link(`traces/${it.id}`), it.name || it.id),
        facts(it.service, h("code", null, it.id.slice(0, 12))),
      ],
      "wide",
    ],
    ["", (it) => it.failed > 0 && badge("failed")],
    ["Spans", (it) => whole(it.spans), "figure extra"],
    ["Took", (it) => h("div", "rate", meter(it.duration_ms / longest), duration(it.duration_ms)), "figure"],
    ["Started", (it) => when(it.started_at), "figure extra"],
  ]);
  const setUp = h(
    "pre",
    null,
    `OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}\nOTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf`,
  );
  const none =
    q || show === "failed"
      ? empty("No trace fits")
      : empty("No trace has arrived yet", "Point any OpenTelemetry exporter at the node:", h("span", null, setUp));
  return [
    heading("Traces"),
    h(
      "div",
      "toolbar",
      searchBox(q, "Find a span or a service"),
      segments("show", show, [
        ["all", "All"],
        ["failed", "Failed"],
      ]),
    ),
    h("section", "card", page.items.length > 0 ? [rows, pager(page, from)] : none),
  ];
}

/** @type {View} */
export async function trace({ id }) {
  const spans = await call("trace show", { trace: id });
  const root = spans.items.find((it) => !it.parent) ?? spans.items[0];
  if (!root) return empty("This trace has no spans yet");
  const session = spans.session && h("a", { href: sessionLink(spans.session) }, "its session");
  const about = facts(
    root.subject,
    moment(root.started_at),
    count(spans.items.length, "span"),
    session,
    h("code", null, id),
  );
  return h(
    "div",
    "stack",
    h(
      "header",
      "heading of-session",
      h(
        "div",
        null,
        h("h1", null, root.name),
        h("div", "about", spans.items.some((it) => it.failed) && badge("failed"), about),
      ),
    ),
    h("section", "card", waterfall(spans)),
  );
}
