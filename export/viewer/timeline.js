// Picks a span of the run by dragging or by keys, on the heat map and on the charts alike.

/** @typedef {import("./samples.js").Span} Span */

/** The run, cut into columns of whole seconds and each of those into rows. */
export class Timeline {
    static ROWS = 50;
    /** Longer runs get several seconds a column. */
    static MAX_COLUMNS = 3600;

    /**
     * @param {number} duration microseconds
     * @param {() => void} onChange
     */
    constructor(duration, onChange) {
        this.duration = Math.max(duration, 1);
        this.onChange = onChange;
        this.seconds = Math.ceil(this.duration / 1e6 / Timeline.MAX_COLUMNS);
        this.slice = (this.seconds * 1e6) / Timeline.ROWS;
        this.cells = Math.ceil(this.duration / this.slice);
        this.columns = Math.ceil(this.cells / Timeline.ROWS);
        /** @type {Span | null} */
        this.span = null;
        this.anchor = 0;
        this.head = 0;
    }

    /** @param {number} cell */
    clamp(cell) {
        return Math.max(0, Math.min(this.cells - 1, cell));
    }

    /**
     * Selects the cells from `anchor` to `head`, in either order.
     * @param {number} anchor
     * @param {number} head
     */
    select(anchor, head) {
        this.anchor = this.clamp(anchor);
        this.head = this.clamp(head);
        const from = Math.min(this.anchor, this.head) * this.slice;
        const to = (Math.max(this.anchor, this.head) + 1) * this.slice;
        if (from === this.span?.from && to === this.span.to) return;
        this.span = { from, to };
        this.onChange();
    }

    clear() {
        this.span = null;
        this.onChange();
    }

    /**
     * @param {HTMLElement} element
     * @param {(event: PointerEvent) => number} cellUnder
     */
    followDrags(element, cellUnder) {
        element.addEventListener("pointerdown", (event) => {
            if (event.button !== 0) return;
            element.setPointerCapture(event.pointerId);
            const cell = cellUnder(event);
            this.select(event.shiftKey && this.span ? this.anchor : cell, cell);
        });
        element.addEventListener("pointermove", (event) => {
            if (element.hasPointerCapture(event.pointerId))
                this.select(this.anchor, cellUnder(event));
        });
    }

    /**
     * Arrows move the selection; with Shift they move its end.
     * @param {HTMLElement} element
     */
    followKeys(element) {
        const steps = new Map([
            ["ArrowUp", 1],
            ["ArrowDown", -1],
            ["ArrowRight", Timeline.ROWS],
            ["ArrowLeft", -Timeline.ROWS],
        ]);
        element.addEventListener("keydown", (event) => {
            const step = steps.get(event.key);
            if (!step) return;
            event.preventDefault();
            if (!this.span) {
                this.select(0, 0);
            } else if (event.shiftKey) {
                this.select(this.anchor, this.head + step);
            } else {
                const front = (step > 0 ? Math.max : Math.min)(this.anchor, this.head);
                const moved = this.clamp(front + step) - front;
                this.select(this.anchor + moved, this.head + moved);
            }
        });
    }
}
