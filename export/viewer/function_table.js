// The table of functions, for the samples that are picked.

import { button, html } from "./dom.js";
import { CODE_TONES } from "./graph.js";
import { formatAmount, formatShare, formatWeight } from "./numbers.js";

const FIRST_ROWS = 15;
const MORE_ROWS = 200;

const C_LIBRARY = /^(libc\.so|libc-2|libpthread|ld-musl)/;

/**
 * How much a function says about a wait: the program most, then the C library, then the kernel.
 * @param {{name: string, module: string, tone: string}} label
 */
function waiterRank({ name, module, tone }) {
    if (tone === "kernel") return 1;
    return C_LIBRARY.test(module) || name === "_start" ? 2 : 3;
}

/** A tree's functions. One that is inlined in some places and called in others is one function. */
export class Functions {
    /** @param {import("./tree.js").Tree} tree */
    constructor(tree) {
        this.tree = tree;
        /** @type {Map<string, number>} */
        const firsts = new Map();
        /** By label: the function's first label, or 0 if it is no code. */
        this.ofLabel = Int32Array.from(tree.labels, ({ name, module, tone }, label) => {
            const key = `${name}\t${module}`;
            if (!CODE_TONES.includes(tone)) return 0;
            if (!firsts.has(key)) firsts.set(key, label);
            return firsts.get(key) ?? 0;
        });
        /** By node: its function unless a caller is the same one, so that recursion counts once. */
        this.outermost = new Int32Array(tree.count);
        /** By node: the function that owns its self weight; a wait is the code's that waited. */
        this.owner = new Int32Array(tree.count);
        this.walk();
    }

    walk() {
        const { firstChild, nextSibling, parent, label, labels } = this.tree;
        const open = new Int32Array(labels.length);
        const ranks = labels.map((each, id) => (this.ofLabel[id] ? waiterRank(each) : 0));
        const waiter = new Int32Array(this.owner.length);
        for (let node = firstChild[0]; node; ) {
            const id = this.ofLabel[label[node]];
            const above = waiter[parent[node]];
            waiter[node] = ranks[id] >= ranks[above] ? id : above;
            const isWait = labels[label[node]].tone.startsWith("wait-");
            this.owner[node] = id || (isWait ? above : this.owner[parent[node]]);
            this.outermost[node] = open[id]++ ? 0 : id;
            let next = firstChild[node];
            for (; !next && node; node = parent[node]) {
                open[this.ofLabel[label[node]]]--;
                next = nextSibling[node];
            }
            node = next;
        }
    }

    /** @param {Float64Array} own weights by node */
    weigh(own) {
        const totals = this.tree.totals(own);
        const self = new Float64Array(this.ofLabel.length);
        const total = new Float64Array(this.ofLabel.length);
        for (let node = 0; node < own.length; node++) {
            self[this.owner[node]] += own[node];
            total[this.outermost[node]] += totals[node];
        }
        return { self, total, whole: totals[0] };
    }
}

export class FunctionTable {
    /** @param {(name: string) => void} onChoose */
    constructor(onChoose) {
        this.onChoose = onChoose;
        /** @type {"self" | "total"} */
        this.order = "self";
        this.limit = FIRST_ROWS;
        this.draw = () => {};

        /** @type {(caption: string, order: "self" | "total") => HTMLElement} */
        const sorter = (caption, order) =>
            html(
                "th",
                { colspan: 2, "data-order": order },
                button(caption, `Sort by ${order}`, () => {
                    this.order = order;
                    this.draw();
                }),
            );
        this.sorters = [sorter("Self", "self"), sorter("Total", "total")];
        this.body = html("tbody");
        this.count = html("span", { class: "hint" });
        this.more = button("Show more", "Lengthen the table", () => {
            this.limit += MORE_ROWS;
            this.draw();
        });
        const head = html(
            "tr",
            {},
            ...this.sorters,
            html("th", {}, "Function"),
            html("th", {}, "Module"),
        );
        const columns = ["amount", "share", "amount", "share", "function", "module"].map((name) =>
            html("col", { class: name }),
        );
        this.element = html(
            "div",
            {},
            html(
                "table",
                { class: "functions" },
                html("colgroup", {}, ...columns),
                html("thead", {}, head),
                this.body,
            ),
            html("div", { class: "toolbar" }, this.more, this.count),
        );
    }

    /**
     * @param {Functions} functions
     * @param {Float64Array} own weights by node
     * @param {string} unit
     * @param {Uint8Array | null} matches by label
     */
    show(functions, own, unit, matches) {
        const weights = functions.weigh(own);
        const { self, total, whole } = weights;
        /** @type {number[]} */
        const ids = [];
        for (let id = 1; id < total.length; id++) {
            if (total[id] && (!matches || matches[id])) ids.push(id);
        }
        const cells = (/** @type {number} */ weight) => [
            html("td", { class: "amount" }, formatWeight(unit, weight)),
            html(
                "td",
                { class: "share", style: `--share: ${(100 * weight) / whole}%` },
                formatShare(weight, whole),
            ),
        ];
        const row = (/** @type {number} */ id) => {
            const { name, module } = functions.tree.labels[id];
            return html(
                "tr",
                {},
                ...cells(self[id]),
                ...cells(total[id]),
                html(
                    "td",
                    {},
                    button(name, name, () => this.onChoose(name)),
                ),
                html("td", { class: "module", title: module }, module),
            );
        };
        this.draw = () => {
            const key = weights[this.order];
            ids.sort((a, b) => key[b] - key[a] || total[b] - total[a] || a - b);
            this.body.replaceChildren(...ids.slice(0, this.limit).map(row));
            for (const sorter of this.sorters)
                sorter.setAttribute(
                    "aria-sort",
                    sorter.dataset.order === this.order ? "descending" : "none",
                );
            this.more.hidden = ids.length <= this.limit;
            const amount = formatAmount(ids.length, matches ? "matching function" : "function");
            this.count.textContent = this.more.hidden ? amount : `${this.limit} of ${amount}`;
        };
        this.draw();
    }
}
