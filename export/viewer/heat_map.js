// The sub-second heat map: seconds across, slices of each second up.

import { html, svg } from "./dom.js";
import { formatMoment, formatWeight, roundStep } from "./numbers.js";
import { Timeline } from "./timeline.js";

const CELL_HEIGHT = 3;
const MIN_CELL_WIDTH = 2;
const MAX_CELL_WIDTH = 56;
const TICK_SPACING = 48;
/** Red, green, blue and opacity, from the lightest cell to the heaviest; it suits both themes. */
const HEAT_RAMP = [
    [250, 200, 100, 70],
    [246, 150, 70, 200],
    [214, 62, 48, 255],
];

/** @param {number} share */
function heatColour(share) {
    const position = share * (HEAT_RAMP.length - 1);
    const low = Math.min(Math.floor(position), HEAT_RAMP.length - 2);
    return HEAT_RAMP[low].map(
        (part, i) => part + (HEAT_RAMP[low + 1][i] - part) * (position - low),
    );
}

export class HeatMap {
    /**
     * @param {Timeline} timeline
     * @param {import("./tooltip.js").Tooltip} tooltip
     */
    constructor(timeline, tooltip) {
        const { columns, seconds, slice } = timeline;
        this.timeline = timeline;
        this.unit = "";
        /** @type {Float64Array} */
        this.cells = new Float64Array(timeline.cells);

        // A pixel a cell; the style sheet stretches it.
        this.canvas = html("canvas", { width: columns, height: Timeline.ROWS });
        this.veil = svg("path", { class: "veil" });
        this.seams = svg("path", { class: "seams" });
        const viewBox = `0 0 ${columns} ${Timeline.ROWS}`;
        const label = "Heat map. Arrow keys move the selected time, with Shift they stretch it.";
        this.area = html(
            "div",
            { class: "heat-area", tabindex: 0, role: "application", "aria-label": label },
            this.canvas,
            svg("svg", { viewBox, preserveAspectRatio: "none" }, this.veil, this.seams),
        );
        this.area.style.height = `${Timeline.ROWS * CELL_HEIGHT}px`;
        this.ticks = html("div", { class: "ticks" });
        const track = html("div", {}, this.area, this.ticks);
        track.style.minWidth = `${columns * MIN_CELL_WIDTH}px`;
        track.style.maxWidth = `${columns * MAX_CELL_WIDTH}px`;

        const offsets = [1, 0.5, 0].map((share) =>
            html("span", {}, share ? `+${share * seconds} s` : "0"),
        );
        this.scale = html("span", { class: "heat-scale" });
        this.element = html(
            "figure",
            { class: "heat" },
            html("figcaption", {}, html("b", {}, `${slice / 1000} ms slices`), this.scale),
            html(
                "div",
                { class: "plot" },
                html("div", { class: "axis" }, ...offsets),
                html("div", { class: "scroller" }, track),
            ),
        );
        this.element.style.setProperty("--natural", `${columns * MAX_CELL_WIDTH}px`);

        timeline.followDrags(this.area, (event) => this.cellUnder(event));
        timeline.followKeys(this.area);
        this.area.addEventListener("pointermove", (event) => this.describe(tooltip, event));
        this.area.addEventListener("pointerleave", () => tooltip.hide());
        window.addEventListener("resize", () => this.drawTicks());
    }

    /** @param {MouseEvent} event */
    cellUnder(event) {
        const { left, bottom, width, height } = this.area.getBoundingClientRect();
        /** @type {(share: number, count: number) => number} */
        const index = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
        const column = index((event.clientX - left) / width, this.timeline.columns);
        return column * Timeline.ROWS + index((bottom - event.clientY) / height, Timeline.ROWS);
    }

    /**
     * @param {import("./tooltip.js").Tooltip} tooltip
     * @param {MouseEvent} event
     */
    describe(tooltip, event) {
        const cell = this.cellUnder(event);
        const { slice, cells } = this.timeline;
        const title = `${formatMoment(cell * slice)} to ${formatMoment((cell + 1) * slice)}`;
        if (cell < cells)
            tooltip.show(event, title, "", [["Total", formatWeight(this.unit, this.cells[cell])]]);
        else tooltip.show(event, title, "after the end of the run", []);
    }

    /**
     * @param {import("./samples.js").Samples} samples
     * @param {Uint8Array | null} threads
     */
    draw(samples, threads) {
        const { slice, cells, columns } = this.timeline;
        this.unit = samples.measure.unit;
        this.cells = samples.heat(threads, slice, cells);
        const most = this.cells.reduce((a, b) => Math.max(a, b), 0);
        const image = new ImageData(columns, Timeline.ROWS);
        this.cells.forEach((weight, cell) => {
            const line = Timeline.ROWS - 1 - (cell % Timeline.ROWS);
            const pixel = line * columns + Math.floor(cell / Timeline.ROWS);
            image.data.set(weight ? heatColour(weight / most) : [139, 149, 165, 36], pixel * 4);
        });
        this.canvas.getContext("2d")?.putImageData(image, 0, 0);
        const stops = HEAT_RAMP.map(([r, g, b, a]) => `rgb(${r} ${g} ${b} / ${a / 255})`);
        const ramp = html("i", { style: `background: linear-gradient(90deg, ${stops.join()})` });
        this.scale.replaceChildren(ramp, formatWeight(this.unit, most));
        this.drawTicks();
    }

    drawTicks() {
        const { columns, seconds } = this.timeline;
        const cellWidth = this.area.clientWidth / columns;
        const step = roundStep(Math.max(1, TICK_SPACING / cellWidth));
        const ticks = [];
        for (let column = 0; !column || (columns - column) * cellWidth >= 32; column += step) {
            const style = `left: ${(100 * column) / columns}%`;
            ticks.push(html("span", { style }, `${column * seconds} s`));
        }
        this.ticks.replaceChildren(...ticks);
        const seams = Array.from(
            { length: cellWidth >= 6 ? columns - 1 : 0 },
            (_, column) => `M${column + 1} 0V${Timeline.ROWS}`,
        );
        this.seams.setAttribute("d", seams.join(""));
    }

    /** Veils what is outside the selection. */
    drawSelection() {
        const { span, slice, columns } = this.timeline;
        /** @type {(time: number, edge: number) => string} from a time to the left or right edge */
        const side = (time, edge) => {
            const column = Math.floor(time / slice / Timeline.ROWS);
            const y = Timeline.ROWS - ((time / slice) % Timeline.ROWS);
            return `M${edge} 0H${column}V${y}h1V${Timeline.ROWS}H${edge}z`;
        };
        this.veil.setAttribute("d", span ? side(span.from, 0) + side(span.to, columns + 1) : "");
    }
}
