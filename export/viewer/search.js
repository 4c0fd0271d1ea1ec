// Finds frames by name in the whole tree, drawn or not.

/**
 * As --focus does, takes the query literally when it is no regular expression or some name holds
 * it as it stands. Case matters only if the query has a capital.
 * @param {string} query
 * @param {import("./tree.js").Label[]} labels
 */
export function matchLabels(query, labels) {
    const flags = query === query.toLowerCase() ? "i" : "";
    const match = (/** @type {RegExp} */ pattern) =>
        Uint8Array.from(labels, (label, id) => Number(id > 0 && pattern.test(label.name)));
    const literal = match(new RegExp(quotePattern(query), flags));
    try {
        return literal.includes(1) ? literal : match(new RegExp(query, flags));
    } catch {
        return literal;
    }
}

/** @param {string} text */
export function quotePattern(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

export class Search {
    /**
     * @param {import("./graph.js").Graph} graph
     * @param {Uint8Array} labels which of them match
     */
    constructor(graph, labels) {
        this.graph = graph;
        this.labels = labels;
        /** By node: how much of its width is matches. */
        this.matched = this.within(graph.width);
    }

    /** @param {number} node */
    matches(node) {
        return this.labels[this.graph.tree.label[node]] === 1;
    }

    /**
     * By node: the part of its total that is at or below a match. Nested matches count once.
     * @param {Float64Array} totals
     */
    within(totals) {
        const { count, parent } = this.graph.tree;
        const matched = new Float64Array(count);
        for (let node = count - 1; node > 0; node--) {
            if (this.matches(node)) matched[node] = totals[node];
            matched[parent[node]] += matched[node];
        }
        return matched;
    }

    /** The matches that are below no other, widest first. */
    outermost() {
        const { tree, width } = this.graph;
        const covered = new Uint8Array(tree.count);
        const nodes = [];
        for (let node = 1; node < tree.count; node++) {
            covered[node] = covered[tree.parent[node]];
            if (!covered[node] && width[node] && this.matches(node)) {
                covered[node] = 1;
                nodes.push(node);
            }
        }
        return nodes.sort((a, b) => width[b] - width[a]);
    }
}
