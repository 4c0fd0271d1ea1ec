// Places the frames of a graph, as export/svg/layout.c does for the still picture.

export const MAX_ROWS = 1000;
const MAX_ANCESTOR_ROWS = 100;

/**
 * @typedef {object} Box a frame, or a run of siblings that are each too narrow
 * @property {number} node the frame, or the run's parent
 * @property {number} row
 * @property {number} start in the graph's widths, from the left of the zoomed frame
 * @property {number} width
 * @property {number[] | null} run
 */

export class Layout {
    /**
     * @param {import("./graph.js").Graph} graph
     * @param {number} zoomed the frame that fills the width
     * @param {number} minShare of that width, below which a frame is left out
     */
    constructor(graph, zoomed, minShare) {
        this.graph = graph;
        this.width = graph.width[zoomed];
        this.minWidth = this.width * Math.min(minShare, 1);
        /** The zoomed frame and the ancestors that are shown, by row. */
        this.trunk = graph.tree.path(zoomed).slice(-MAX_ANCESTOR_ROWS);
        /** @type {Box[]} */
        this.boxes = [];
        this.thinBranches = 0;
        this.thinWidth = 0;
        this.tooDeep = false;
        if (this.width) {
            this.boxes = this.trunk.map((node, row) => ({
                node,
                row,
                start: 0,
                width: this.width,
                run: null,
            }));
            for (let i = this.trunk.length - 1; i < this.boxes.length; i++)
                this.placeChildren(this.boxes[i]);
        }
        this.rows = this.boxes.length ? this.boxes[this.boxes.length - 1].row + 1 : 0;
    }

    /**
     * Visits the children that have a width, left to right.
     * @param {Box} parent
     * @param {(node: number, start: number, width: number) => void} visit
     */
    eachChild(parent, visit) {
        const { tree, width } = this.graph;
        let start = parent.start;
        for (const child of tree.children(parent.node)) {
            start += tree.gaps ? tree.gaps[child] : 0;
            if (width[child]) visit(child, start, width[child]);
            start += width[child];
        }
    }

    /** @param {Box} parent */
    placeChildren(parent) {
        const row = parent.row + 1;
        if (parent.run) return;
        let thin = { node: parent.node, row, start: -1, width: 0, run: [0] };
        const add = (/** @type {Box} */ box) => {
            if (box.width && box.width >= this.minWidth) this.boxes.push(box);
        };
        this.eachChild(parent, (node, start, width) => {
            if (row === MAX_ROWS) {
                this.tooDeep = true;
            } else if (width >= this.minWidth) {
                add({ node, row, start, width, run: null });
            } else {
                if (Math.abs(thin.start + thin.width - start) > width / 1000 || !thin.width) {
                    add(thin);
                    thin = { node: parent.node, row, start, width: 0, run: [] };
                }
                thin.width += width;
                thin.run.push(node);
                this.thinBranches++;
                this.thinWidth += width;
            }
        });
        add(thin);
    }

    /**
     * Walks up from the zoomed frame, through the first child that `accept` takes in each row.
     * @param {number} row where to stop
     * @param {(box: Box) => boolean} accept
     * @returns {Box | null}
     */
    find(row, accept) {
        /** @type {Box | null} */
        let box =
            row >= 0 && row < MAX_ROWS && this.width
                ? this.boxes[Math.min(row, this.trunk.length - 1)]
                : null;
        while (box && box.row < row) {
            /** @type {Box} */
            const parent = box;
            box = null;
            this.eachChild(parent, (node, start, width) => {
                const child = { node, row: parent.row + 1, start, width, run: null };
                if (!box && accept(child)) box = child;
            });
        }
        return box;
    }

    /**
     * The frame at a place, even one too narrow to draw.
     * @param {number} row
     * @param {number} position
     */
    boxAt(row, position) {
        return this.find(row, (box) => position >= box.start && position < box.start + box.width);
    }

    /**
     * Null if the frame is outside the zoom.
     * @param {number} node
     */
    boxOf(node) {
        const path = this.graph.tree.path(node);
        const first = path.indexOf(this.trunk[0]);
        const box =
            first < 0
                ? null
                : this.find(
                      path.length - 1 - first,
                      (child) => child.node === path[first + child.row],
                  );
        return box && box.node === node ? box : null;
    }
}
