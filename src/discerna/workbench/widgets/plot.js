// A plotly figure, drawn when it nears the screen, with buttons to save it. It emits the selected rows.
import "figures"; // reporting/templates/figures.js, which defines FigureView

export default {
  template: `
    <figure class="plot">
      <div ref="container" role="group" :aria-label="title" :style="{minHeight: height + 'px'}"></div>
      <figcaption>
        <span>{{ selectable ? "Drag around points to select those samples." : "" }}</span>
        <button v-for="format in ['SVG', 'PNG']" class="link" :aria-label="'Save ' + title + ' as ' + format"
          @click="save(format.toLowerCase())">{{ format }}</button>
      </figcaption>
    </figure>`,
  // The figure comes as JSON text, so that Vue does not watch each of its numbers.
  props: { figure: String, title: String, height: Number, selectable: Boolean },
  emits: ["rows"],
  mounted() {
    const drawIfVisible = (entries) => entries.some((entry) => entry.isIntersecting) && this.draw();
    this.observer = new IntersectionObserver(drawIfVisible, { rootMargin: "400px" });
    this.observer.observe(this.$el);
    addEventListener("beforeprint", this.startPrint);
    addEventListener("afterprint", this.endPrint);
  },
  beforeUnmount() {
    this.observer.disconnect();
    removeEventListener("beforeprint", this.startPrint);
    removeEventListener("afterprint", this.endPrint);
    this.view?.destroy();
  },
  methods: {
    getView() {
      const figure = this.view ? null : JSON.parse(this.figure);
      return (this.view ??= new FigureView(this.$refs.container, figure, figure.config));
    },
    startPrint() {
      if (window.Plotly) this.getView().startPrint();
    },
    endPrint() {
      this.view?.endPrint();
    },
    draw() {
      return (this.drawn ??= loadPlotly().then(async () => {
        if (!this.$refs.container) return;
        await this.getView().draw();
        if (!this.selectable) return;
        const emitSelection = (event) => {
          const samples = (event?.points ?? []).filter((point) => point.data.meta === "samples");
          if (event) this.$emit("rows", { rows: samples.map((point) => point.customdata) });
        };
        this.view.plot.on("plotly_selected", emitSelection);
        this.view.plot.on("plotly_click", emitSelection);
        this.view.plot.on("plotly_deselect", () => emitSelection({}));
      }));
    },
    async save(format) {
      await this.draw();
      await this.view.save(format);
    },
  },
};
