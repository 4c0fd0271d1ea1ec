// The menu of threads: each by itself, and those that share a name together.

import { html } from "./dom.js";
import { formatShare } from "./numbers.js";

/** @typedef {{name: string, tid: number} | null} Thread null if no view has a sample of it */

export class ThreadPicker {
    /**
     * @param {Thread[]} threads
     * @param {() => void} onChange
     */
    constructor(threads, onChange) {
        this.count = threads.length;
        /** @type {Map<string, Map<number, number[]>>} rows by name and thread id */
        const names = new Map();
        threads.forEach((thread, row) => {
            if (!thread) return;
            const tids = names.get(thread.name) ?? new Map();
            names.set(thread.name, tids.set(thread.tid, [...(tids.get(thread.tid) ?? []), row]));
        });
        this.choices = [...names].flatMap(([name, tids]) => {
            const singles = Array.from(tids, ([tid, rows]) => ({
                text: `${name || "unnamed"}${tid ? ` (${tid})` : ""}`,
                rows,
            }));
            const rows = [...tids.values()].flat();
            const group = { text: `${name || "unnamed"} (${tids.size} threads)`, rows };
            return tids.size > 1 ? [group, ...singles] : singles;
        });
        this.element = html("select", { id: "thread", "aria-label": "Thread" });
        this.element.hidden = this.choices.length < 2;
        this.element.addEventListener("change", onChange);
    }

    /**
     * Lists the heaviest first.
     * @param {import("./samples.js").Samples} samples
     */
    fill(samples) {
        const weights = samples.weightByThread(this.count);
        const whole = weights.reduce((a, b) => a + b, 0);
        const chosen = this.element.value;
        const choices = this.choices.map(({ text, rows }, value) => ({
            text,
            value,
            weight: rows.reduce((sum, row) => sum + weights[row], 0),
        }));
        this.element.replaceChildren(html("option", { value: "" }, "All threads"));
        for (const { text, value, weight } of choices.sort((a, b) => b.weight - a.weight))
            this.element.append(
                html("option", { value }, `${text} · ${formatShare(weight, whole)}`),
            );
        this.element.value = chosen;
    }

    /** By row of the profile's threads; null for all. */
    picked() {
        if (!this.element.value) return null;
        const picked = new Uint8Array(this.count);
        for (const row of this.choices[Number(this.element.value)].rows) picked[row] = 1;
        return picked;
    }
}
