// One view of the page (CPU, wait or wall) with its samples, for picking by time and thread.

import { NumberReader, readStacks } from "./data.js";

/**
 * @typedef {{from: number, to: number}} Span microseconds since the run began; `to` is outside
 *
 * @typedef {object} Pick
 * @property {Span | null} span
 * @property {Uint8Array | null} threads which rows of the profile's threads
 */

const ENTRY_HAS_THREAD = 1;
const ENTRY_HAS_AMOUNTS = 2;
const ENTRY_FLAGS = 4;

export class Samples {
    /**
     * @param {import("./data.js").About} about
     * @param {import("./data.js").Measure} measure
     * @param {number} index
     */
    constructor(about, measure, index) {
        this.measure = measure;
        this.all = readStacks(about, index);
        const reader = new NumberReader("samples", index);
        this.length = reader.next();
        this.time = new Float64Array(this.length);
        this.node = new Int32Array(this.length);
        this.thread = new Int32Array(this.length);
        this.weight = new Float64Array(this.length);
        this.count = new Uint32Array(this.length);
        /** How long a wait lasted; 0 for a sample of running code. */
        this.duration = new Float64Array(this.length);
        this.read(reader);
    }

    /** @param {NumberReader} reader */
    read(reader) {
        let [time, thread, weight, count, duration] = [0, 0, 0, 0, 0];
        for (let i = 0; i < this.length; i++) {
            const head = reader.next();
            time += reader.next();
            if (head & ENTRY_HAS_THREAD) thread = reader.next();
            if (head & ENTRY_HAS_AMOUNTS) {
                weight = reader.next();
                count = reader.next();
                duration = reader.next();
            }
            this.node[i] = Math.floor(head / ENTRY_FLAGS);
            this.time[i] = time;
            this.thread[i] = thread;
            this.weight[i] = weight;
            this.count[i] = count;
            this.duration[i] = duration;
        }
    }

    /**
     * The same weights as --time and --thread give: a wait counts for its part inside the span.
     * @param {Pick} pick
     * @returns {import("./data.js").Stacks}
     */
    stacks({ span, threads }) {
        if (!span && !threads) return this.all;
        const { from, to } = span ?? { from: 0, to: Infinity };
        const { tree } = this.all;
        const first = new Float64Array(tree.count);
        const second = new Float64Array(tree.count);
        const isTime = this.measure.unit === "us";
        for (let i = 0; i < this.length && this.time[i] < to; i++) {
            const start = this.time[i];
            const duration = this.duration[i];
            const inside = Math.min(start + (duration || 1), to) - Math.max(start, from);
            if (inside <= 0 || (threads && !threads[this.thread[i]])) continue;
            const weight = this.weight[i];
            first[this.node[i]] += duration && isTime ? (weight / duration) * inside : weight;
            second[this.node[i]] += this.count[i];
        }
        return { tree, first, second };
    }

    /**
     * The weight in each slice of time. A wait is spread over the slices that it lasted.
     * @param {Uint8Array | null} threads
     * @param {number} slice microseconds
     * @param {number} count
     */
    heat(threads, slice, count) {
        const cells = new Float64Array(count);
        // Changes in the weight that long waits give to every slice.
        const steps = new Float64Array(count + 1);
        for (let i = 0; i < this.length; i++) {
            if (threads && !threads[this.thread[i]]) continue;
            const start = this.time[i];
            const end = start + this.duration[i];
            const first = Math.floor(start / slice);
            const last = Math.ceil(end / slice) - 1;
            if (last <= first) {
                cells[first] += this.weight[i];
                continue;
            }
            const rate = this.weight[i] / this.duration[i];
            cells[first] += rate * ((first + 1) * slice - start);
            cells[last] += rate * (end - last * slice);
            steps[first + 1] += rate * slice;
            steps[last] -= rate * slice;
        }
        for (let cell = 0, level = 0; cell < count; cell++) {
            level += steps[cell];
            cells[cell] += level > 1e-6 ? level : 0;
        }
        return cells;
    }

    /** @param {number} count of the profile's threads */
    weightByThread(count) {
        const weights = new Float64Array(count);
        for (let i = 0; i < this.length; i++) weights[this.thread[i]] += this.weight[i];
        return weights;
    }
}
