// The HTML page: makes the state, and a view for each part of the page that is drawn from it.

import { readAbout } from "../data.js";
import { byId, shortcut } from "../dom.js";
import { masthead } from "../masthead.js";
import { exactQuery } from "../search.js";
import { Tooltip } from "../tooltip.js";
import { Choices } from "./choices.js";
import { FlameCard } from "./flame_card.js";
import { FunctionCard } from "./function_card.js";
import { FunctionTable } from "./function_table.js";
import { HeatMap } from "./heat_map.js";
import { LongestWaits } from "./longest_waits.js";
import { showOverview } from "./overview.js";
import { Run } from "./run.js";
import { Store } from "./state.js";
import { Timeline } from "./timeline.js";
import { WaitCard } from "./wait_card.js";

/** @typedef {import("./state.js").State} State */

const PAGE_KEYS = [
    ["1 to 5", "CPU, wait, wall, blame or critical view"],
    ["g, h, l", "go to the flame graph, the heat map or the timeline"],
    ["Arrows", "on the heat map: move the selection, or with Shift stretch it"],
    ["Arrows", "on the timeline: pick a track, and choose its waits"],
    ["+, -, a, d", "zoom the timeline, and move it"],
    ["z, 0", "fit the chosen wait or the selection; show the whole run"],
    ["s", "select the time that the timeline shows"],
];

/**
 * @param {import("./run.js").PageAbout} about
 * @returns {State}
 */
function initialState({ views, reverse, inverted }) {
    return {
        view: views[0].kind,
        event: views.find(({ kind }) => kind === "cpu")?.measure.event ?? "",
        thread: "",
        time: null,
        axis: null,
        wait: "",
        zoom: [],
        search: "",
        reverse,
        inverted,
        function: "",
        module: "",
        sort: "self",
    };
}

class Page {
    /** @param {import("./run.js").PageAbout} about */
    constructor(about) {
        const run = (this.run = new Run(about));
        const store = (this.store = new Store(initialState(about), this.isValid.bind(this)));
        const tooltip = new Tooltip();
        document.body.append(tooltip.element);
        byId("page").prepend(masthead(about, PAGE_KEYS));
        showOverview(about, this.showVerdict.bind(this), this.showStall.bind(this));

        this.flame = new FlameCard(run, store, tooltip);
        const card = new FunctionCard(run, store);
        const table = new FunctionTable(run, store, () => card.reveal());
        store.views.push(new Choices(run, store), table, card);
        this.timeline = about.span && new Timeline(run, store, tooltip);
        if (this.timeline) {
            const reveal = { function: () => card.reveal(), graph: () => this.flame.revealMatch() };
            store.views.push(
                this.timeline,
                new HeatMap(run, store, tooltip),
                new LongestWaits(run, this.timeline),
                new WaitCard(run, store, this.timeline, reveal),
            );
        }
        // It measures itself, so it comes last and the page is laid out once.
        store.views.push(this.flame);
        byId("untimed").hidden = Boolean(about.span);
        byId("timeline").hidden = byId("moments").hidden = !about.span;
        byId("page").hidden = false;
        shortcut("Escape", () => this.undo());
    }

    /**
     * Whether the page has what one part of a link names.
     * @param {keyof State} name
     * @param {State} state
     * @returns {boolean}
     */
    isValid(name, state) {
        const { run, timeline } = this;
        const { span } = run.about;
        if (name === "view") return run.viewIndex(state) >= 0;
        if (name === "event") return run.viewIndex({ ...state, view: "cpu" }) >= 0;
        if (name === "thread") return !state.thread || run.threads.byKey.has(state.thread);
        if (name === "time" || name === "axis")
            return span !== null && (state[name]?.from ?? 0) < span.to;
        if (name === "wait") return !state.wait || Boolean(timeline?.tracks.waitByKey(state.wait));
        if (name === "function") return !state.function || run.functions.chosen(state) > 0;
        return name !== "sort" || state.sort === "self" || state.sort === "total";
    }

    /** Drops one choice: the wait if the keyboard is with it, and else the narrowest. */
    undo() {
        const { store } = this;
        const { state } = store;
        const isAtWait = document.activeElement?.closest("#timeline, #moments");
        if (state.wait && isAtWait) store.set({ wait: "" });
        else if (this.flame.panel.view.zoomed) store.set({ zoom: [], function: "", module: "" });
        else if (state.search || state.function)
            store.set({ search: "", function: "", module: "" });
        else if (state.wait) store.set({ wait: "" });
        else if (state.time) store.set({ time: null });
        else store.set({ axis: null });
    }

    /**
     * Selects the time of a marked stall, in the view that shows both waiters and holder.
     * @param {import("./time.js").Span} time
     */
    showStall(time) {
        const { run, store, timeline } = this;
        if (!timeline) return;
        const view = run.viewIndex({ view: "wall", event: "" }) >= 0 ? "wall" : store.state.view;
        store.set({ ...store.initial, view, time, axis: timeline.axis.showing(time) });
        byId("timeline").scrollIntoView({ block: "nearest" });
    }

    /**
     * The verdict is about the whole run, so every filter is dropped.
     * @param {import("./overview.js").Verdict} verdict
     */
    showVerdict({ view, event, focus }) {
        const { run, store } = this;
        const target = [{ view, event }, { view, event: store.initial.event }, store.state].find(
            (each) => run.viewIndex(each) >= 0,
        );
        // A very long name arrives without its end, and is then found as plain text.
        const isWhole = run.tree.labels.some(({ name }) => name === focus);
        store.set({
            ...store.initial,
            view: target?.view,
            event: target?.view === "cpu" ? target.event : store.state.event,
            search: isWhole ? exactQuery(focus) : focus,
            reverse: false,
            inverted: store.state.inverted,
        });
        this.flame.revealMatch();
    }
}

const page = new Page(/** @type {import("./run.js").PageAbout} */ (readAbout()));
page.store.followUrl();
page.run.decodeLater();
