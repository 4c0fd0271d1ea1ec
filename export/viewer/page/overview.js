// The parts of the page that no choice changes: verdict, health and machine.

import { button, byId, html, legendKey, svg } from "../dom.js";
import { problemList } from "../masthead.js";
import { formatBytes, formatDuration, formatShare } from "../numbers.js";

/**
 * @typedef {object} Verdict
 * @property {string} headline
 * @property {string} [lead] the words before the path, if there is one
 * @property {string} path
 * @property {string} waiterPath where threads waited for a lock that the path held, or ""
 * @property {string} view
 * @property {string} event
 * @property {string} focus
 *
 * @typedef {object} Overview
 * @property {Verdict | null} verdict
 * @property {{text: string, span: import("./time.js").Span}[]} markedStalls a snapshot's longest
 * @property {number} markedStallCount
 * @property {boolean} waitsEstimated only some waits had their stack taken
 * @property {{tone: string, caption: string, ns: number}[]} times where the threads' time went
 * @property {string[]} health phrases
 * @property {Record<string, unknown> | null} machine
 */

/** @param {Overview["times"]} times */
function timeBar(times) {
    const whole = times.reduce((sum, { ns }) => sum + ns, 0);
    let x = 0;
    const parts = times.map(({ tone, ns }) => {
        const width = (100 * ns) / whole;
        x += width;
        return svg("rect", {
            class: `${tone} s2`,
            x: `${x - width}%`,
            width: `${width}%`,
            height: 10,
        });
    });
    const keys = times.map(({ tone, caption, ns }) =>
        legendKey(`${tone} s2`, caption, html("b", {}, formatDuration(ns)), formatShare(ns, whole)),
    );
    return [svg("svg", { class: "time-bar" }, ...parts), html("div", { class: "legend" }, ...keys)];
}

/**
 * @param {string} key
 * @param {unknown} value
 * @returns {string}
 */
function describeValue(key, value) {
    if (value === null) return "unknown";
    if (typeof value === "boolean") return value ? "yes" : "no";
    if (typeof value === "number" && key.endsWith("bytes")) return formatBytes(value);
    if (typeof value === "number" && key.endsWith("_mhz")) return `${value} MHz`;
    if (Array.isArray(value))
        return value.map((item) => describeValue(key, item)).join(", ") || "none";
    if (typeof value !== "object") return String(value);
    return Object.entries(/** @type {object} */ (value))
        .map(([name, item]) => (name === "level" ? `L${item}` : describeValue(name, item)))
        .join(" ");
}

/** @param {string} key */
function describeKey(key) {
    const words = key
        .replace(/_(bytes|mhz)$/, "")
        .replace(/_/g, " ")
        .replace(/\bcpu/, "CPU");
    return words.charAt(0).toUpperCase() + words.slice(1);
}

/**
 * @param {import("../data.js").About & Overview} about
 * @param {(verdict: Verdict) => void} showVerdict
 * @param {(span: import("./time.js").Span) => void} showStall
 */
export function showOverview(about, showVerdict, showStall) {
    const { verdict, times, health, machine, markedStalls } = about;
    const card = byId("verdict");
    card.hidden = !verdict && !times.length && !markedStalls.length;
    for (const { text, span } of markedStalls) {
        const show = button("Show it", "Select the time of this stall", () => showStall(span));
        const words = html("span", {}, html("b", {}, "Stall: "), text);
        card.append(html("p", { class: "path stall" }, show, words));
    }
    const unlisted = about.markedStallCount - markedStalls.length;
    if (unlisted) card.append(html("p", { class: "hint" }, `${unlisted} more are not listed.`));
    if (verdict) {
        card.append(html("p", { class: "headline" }, verdict.headline));
        const show = button("Show it", "Find this in the flame graph", () => showVerdict(verdict));
        const { lead = "", path, waiterPath } = verdict;
        const words = html("span", {}, `${lead} `, html("code", {}, path));
        if (waiterPath) words.append(", while others wait in ", html("code", {}, waiterPath));
        card.append(html("p", { class: "path" }, show, words));
    }
    if (times.length) {
        const caption = `Time of all threads${about.waitsEstimated ? " (kinds of wait are estimated)" : ""}`;
        card.append(html("p", { class: "hint" }, caption), ...timeBar(times));
    }

    const summary = about.problems.length ? health : [...health, "no problems found"];
    byId("health").append(html("p", {}, summary.join(" · ")), problemList(about));

    const facts = Object.entries(machine ?? {}).map(([key, value]) =>
        html(
            "div",
            {},
            html("dt", {}, describeKey(key)),
            html("dd", {}, describeValue(key, value)),
        ),
    );
    byId("machine").append(
        facts.length
            ? html("dl", {}, ...facts)
            : html("p", { class: "hint" }, "This profile does not say which machine it is from."),
    );
}
