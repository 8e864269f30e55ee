// Draws a plotly figure at any width, on screen, on paper and in a file. The report and the workbench share it.
// Plotly neither wraps text nor makes room for a legend, so both are laid out here. All sizes are in pixels.
globalThis.FigureView = (() => {
  const PRINT_WIDTH = 680; // A4 with margins of 15 mm
  const MAX_PRINT_HEIGHT = 940;
  const MAX_PRINTED_VIEWS = 6; // three pages
  const MAX_LISTED_VIEWS = 15;
  const TOOLBAR_HEIGHT = 24;
  const LINE_SPACING = 1.3;
  const LEGEND_ROW_HEIGHT = 19;
  const LEGEND_SYMBOL_WIDTH = 45;
  const COLOR_BAR_WIDTH = 55;
  const MIN_WIDTH_BESIDE_LEGEND = 360;
  const MIN_WRAPPED_TICK_WIDTH = 100;
  const MAX_PLACED_LABELS = 60;
  const MAX_3D_TICKS = 6;
  const GRAY = "#aab2bb";
  const STYLE = `
    .figure-menus { display: flex; flex-wrap: wrap; gap: 6px; padding: 0 8px; }
    .figure-menus select { max-width: 100%; padding: 2px; font: inherit; font-size: 12px; }
    .figure-omitted { padding: 0 8px; color: #5f6b77; font-size: 11px; break-before: avoid; }
    @media screen { .figure-static { position: fixed; top: 0; left: -9999px; } }
    @media print { .figure-live, .figure-menus { display: none; } .figure-static { break-inside: avoid; } }`;
  document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));

  // Text
  const context = document.createElement("canvas").getContext("2d");
  const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#123;": "{" };
  const decodeText = (text) => String(text).replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);
  const countLines = (text) => (text ? text.split("<br>").length : 0);

  function measureText(text, fontSize) {
    context.font = `${fontSize}px system-ui, sans-serif`;
    return Math.max(...decodeText(text).split("<br>").map((line) => context.measureText(line).width));
  }

  // Breaks escaped text at spaces, and within a word that is wider than maxWidth.
  function wrapText(text, maxWidth, fontSize) {
    const fits = (part) => measureText(part, fontSize) <= maxWidth;
    if (fits(text)) return text;
    const parts = text.split(/(?= )/).flatMap((word) => (fits(word) ? [word] : word.match(/&#?\w+;|./gu)));
    const lines = [""];
    for (const part of parts) {
      if (!lines.at(-1) || fits(lines.at(-1) + part)) lines[lines.length - 1] += part;
      else lines.push(part.trimStart());
    }
    return lines.join("<br>");
  }

  // Layout
  const listAxisKeys = (layout) => Object.keys(layout).filter((key) => /^[xy]axis\d*$/.test(key));
  const hasColorBar = ({ visible, type, showscale = true, marker }) =>
    visible !== false && (marker?.showscale || marker?.coloraxis || (type === "heatmap" && showscale));

  function fitTitle(layout, top) {
    const { title } = layout;
    let height = top + (title.subtitle ? 26 : 16);
    for (const part of [title, title.subtitle].filter((part) => part?.text)) {
      part.text = wrapText(part.text, layout.width - 20, part.font.size);
      height += countLines(part.text) * part.font.size * LINE_SPACING;
    }
    // Plotly anchors a title of several lines by its first baseline, and a single line by its top.
    const offset = countLines(title.text) > 1 ? 0.7 * title.font.size : 0;
    Object.assign(title, { x: 0, y: 1, yanchor: "top", pad: { t: top + 8 + offset, l: 8 } });
    layout.height += height - layout.margin.t;
    layout.margin.t = height;
  }

  // Puts the legend beside the plot if it fits there, and otherwise below. Returns the width that it takes.
  function fitLegend(data, layout) {
    const hasEntry = (trace) => trace.showlegend ?? !["heatmap", "surface"].includes(trace.type);
    const traces = data.filter((trace) => trace.visible !== false && hasEntry(trace) && trace.name);
    const isShown = layout.showlegend ?? (traces.length > 1 || traces.some((trace) => trace.showlegend));
    if (!isShown || !traces.length) return 0;
    for (const trace of traces) trace.name = wrapText(trace.name, layout.width - 75, 12);
    const widths = traces.map((trace) => measureText(trace.name, 12) + LEGEND_SYMBOL_WIDTH);
    const entryWidth = Math.max(...widths);
    const lineCounts = traces.map((trace) => countLines(trace.name));
    const { x, y, xanchor, yanchor, orientation, ...legend } = layout.legend ?? {};
    const fitsHeight = lineCounts.reduce((sum, count) => sum + count) * LEGEND_ROW_HEIGHT + 10 <= layout.height - layout.margin.t - 60;
    const fitsWidth = layout.width - entryWidth >= Math.max(MIN_WIDTH_BESIDE_LEGEND, 0.65 * layout.width);
    if (fitsHeight && fitsWidth && !data.some(hasColorBar)) {
      layout.legend = legend;
      return entryWidth;
    }
    const rowWidth = layout.width - 40;
    const fitsOneRow = widths.reduce((sum, width) => sum + width) <= rowWidth;
    const columnCount = fitsOneRow ? traces.length : Math.max(1, Math.floor(rowWidth / entryWidth));
    layout.legend = { ...legend, orientation: "h", x: 0, y: 0, xref: "container", yref: "container" };
    Object.assign(layout.legend, { xanchor: "left", yanchor: "bottom", maxheight: 1 });
    for (let start = 0; start < traces.length; start += columnCount) {
      layout.height += LEGEND_ROW_HEIGHT * Math.max(...lineCounts.slice(start, start + columnCount));
    }
    layout.height += 10;
    return 0;
  }

  // Keeps as many named ticks as fit `length`, at a font size of at least 8.
  function thinTicks(axis, length) {
    const spacing = length / axis.ticktext.length / 1.15;
    const step = Math.ceil(8 / spacing);
    axis.tickfont = { size: Math.min(12, Math.floor(spacing * step)) };
    for (const key of ["tickvals", "ticktext"]) axis[key] = axis[key].filter((_, index) => index % step === 0);
  }

  function fitAxes(layout, plotHeight, sideWidth) {
    const listAxes = (letter) => listAxisKeys(layout).filter((key) => key[0] === letter).map((key) => layout[key]);
    const getLength = ({ domain: [start, end] = [0, 1] }, total) => (end - start) * total;
    const measureTicks = ({ ticktext, tickfont }) => measureText(ticktext.join("<br>"), tickfont?.size ?? 12);
    const fitNumbersAndTitle = (axis, length) => {
      if (length < 100 && !axis.ticktext) Object.assign(axis, { nticks: 3, tickfont: { size: 9 } });
      if (!axis.title?.text) return;
      axis.title.font = { size: length < 150 ? 10 : 13 };
      axis.title.text = wrapText(axis.title.text, length, axis.title.font.size);
    };
    let [tickWidth, tickHeight] = [layout.margin.l + 10, 30];
    for (const axis of listAxes("y")) {
      const length = getLength(axis, plotHeight);
      fitNumbersAndTitle(axis, length);
      if (!axis.ticktext?.length) continue;
      thinTicks(axis, length);
      if (measureTicks(axis) > 0.45 * layout.width) axis.tickfont.size = Math.min(10, axis.tickfont.size);
      tickWidth = Math.max(tickWidth, measureTicks(axis) + (axis.title?.text ? 35 : 10));
    }
    for (const axis of listAxes("x")) {
      const length = getLength(axis, layout.width - tickWidth - sideWidth - layout.margin.r);
      fitNumbersAndTitle(axis, length);
      if (!axis.ticktext?.length || (measureTicks(axis) + 4) * axis.ticktext.length <= length) continue;
      const tickSpacing = length / axis.ticktext.length;
      if (tickSpacing >= MIN_WRAPPED_TICK_WIDTH) {
        Object.assign(axis, { tickangle: 0, ticktext: axis.ticktext.map((text) => wrapText(text, tickSpacing - 8, 12)) });
        continue;
      }
      thinTicks(axis, length);
      axis.tickangle = -90;
      tickHeight = Math.max(tickHeight, measureTicks(axis));
    }
    layout.height += tickHeight - 30;
  }

  // Wraps the titles of the panels of a grid, which are annotations.
  function fitPanelTitles(layout) {
    const panelWidth = (layout.width - layout.margin.l - layout.margin.r) / layout.grid.columns;
    const titles = (layout.annotations ?? []).filter(({ xref }) => xref?.endsWith("domain"));
    for (const title of titles) title.text = wrapText(title.text, panelWidth - 6, title.font.size);
    layout.margin.t += 14 * Math.max(0, ...titles.map(({ text }) => countLines(text)));
  }

  function fitFigure({ data, layout }, width, top, maxHeight = Infinity) {
    Object.assign(layout, { width, autosize: false });
    fitTitle(layout, top);
    if (layout.grid) fitPanelTitles(layout);
    if (layout.scene || layout.xaxis.scaleanchor || layout.yaxis.scaleanchor) {
      layout.height = Math.min(layout.height, layout.margin.t + width); // any more would be empty
    }
    const plotHeight = layout.height - layout.margin.t - 60;
    fitAxes(layout, plotHeight, fitLegend(data, layout) + (data.some(hasColorBar) ? COLOR_BAR_WIDTH : 0));
    layout.height = Math.ceil(Math.min(layout.height, maxHeight));
  }

  // Point labels
  // Makes the text of labelled markers invisible, and returns the labels for placeLabels.
  function extractLabels(data) {
    const isLabeled = (trace) => trace.type === "scatter" && trace.mode === "markers+text" && trace.textposition;
    const traces = data.filter((trace) => isLabeled(trace) && !trace.texttemplate);
    const labels = traces.flatMap((trace) =>
      trace.text.map((text, index) => ({ text, trace, x: trace.x[index], y: trace.y[index] })),
    ).filter(({ text, x, y }) => text && x !== null && y !== null);
    if (labels.length > MAX_PLACED_LABELS) return [];
    for (const trace of traces) trace.mode = "markers";
    return labels;
  }

  // Puts each label at the nearest free position in the plot area, with a leader line if that is far.
  function placeLabels(plot, labels, annotations) {
    const { xaxis, yaxis } = plot._fullLayout;
    const points = labels
      .filter(({ trace }) => (trace.visible ?? true) === true)
      .map((label) => ({ ...label, left: xaxis.d2p(label.x), top: yaxis.d2p(label.y) }));
    const boxes = points.map(({ left, top }) => ({ left, top, width: 6, height: 6 }));
    const overlaps = (a, b) =>
      2 * Math.abs(a.left - b.left) < a.width + b.width && 2 * Math.abs(a.top - b.top) < a.height + b.height;
    const isFree = (box) =>
      2 * Math.min(box.left, xaxis._length - box.left) >= box.width &&
      2 * Math.min(box.top, yaxis._length - box.top) >= box.height &&
      !boxes.some((other) => overlaps(box, other));
    const placed = points.flatMap(({ text, trace, x, y, left, top }) => {
      const font = { size: 11, ...trace.textfont };
      const [width, height] = [measureText(text, font.size) + 4, font.size + 3];
      const outward = Math.atan2(top - yaxis._length / 2, left - xaxis._length / 2);
      for (let distance = 6; distance < 160; distance += 12) {
        for (let turn = 0; turn < 16; turn++) {
          const angle = outward + (Math.ceil(turn / 2) * (-1) ** turn * Math.PI) / 8;
          const [ax, ay] = [Math.cos(angle) * (distance + width / 2), Math.sin(angle) * (distance + height / 2)];
          const box = { left: left + ax, top: top + ay, width, height };
          if (!isFree(box)) continue;
          boxes.push(box);
          const leader = { arrowhead: 0, arrowwidth: 0.6, arrowcolor: distance > 6 ? "#39424e" : "rgba(0,0,0,0)" };
          return [{ text, font, x: xaxis.d2r(x), y: yaxis.d2r(y), ax, ay, borderpad: 0, ...leader }];
        }
      }
      return [];
    });
    Plotly.relayout(plot, { annotations: [...annotations, ...placed] });
  }

  // 3-D figures
  function listTicks({ tickvals, ticktext }, [low, high]) {
    if (ticktext) return tickvals.map((value, index) => [value, ticktext[index]]);
    const magnitude = 10 ** Math.floor(Math.log10((high - low) / MAX_3D_TICKS));
    const step = magnitude * [1, 2, 5, 10].find((factor) => (high - low) / (magnitude * factor) <= MAX_3D_TICKS);
    const first = Math.ceil(low / step);
    const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
    return values.map((value) => [value, String(Number(value.toPrecision(10)))]);
  }

  // Returns a surface as a trace of lines along about 12 of its rows and columns.
  function convertToWireframe({ x, y, z, name, colorscale, showlegend, visible }) {
    const getPoint = (row, column) => [x[row]?.[column] ?? x[column], y[row]?.[column] ?? y[row], z[row][column]];
    const rows = z.map((values, row) => values.map((_, column) => getPoint(row, column)));
    const points = [rows, rows[0].map((_, column) => rows.map((row) => row[column]))].flatMap((lines) => {
      const step = Math.ceil(lines.length / 12);
      const isDrawn = (_, index) => index % step === 0 || index === lines.length - 1;
      return lines.filter(isDrawn).flatMap((line) => [...line, [null, null, null]]);
    });
    const line = { color: Array.isArray(colorscale) ? colorscale[0][1] : "#0072B2", width: 1.4 };
    const [xs, ys, zs] = [0, 1, 2].map((axis) => points.map((point) => point[axis]));
    return { mode: "lines", x: xs, y: ys, z: zs, name, line, visible, showlegend: Boolean(showlegend) };
  }

  // Replaces a 3-D scene by its orthographic projection, since WebGL neither prints nor gives vector files.
  function projectScene(figure) {
    const { scene, ...layout } = figure.layout;
    const traces = figure.data.map((trace) => (trace.type === "surface" ? convertToWireframe(trace) : trace));
    const ranges = ["x", "y", "z"].map((key) => {
      const values = traces.flatMap((trace) => trace[key]).filter(Number.isFinite).sort((a, b) => a - b);
      const margin = 0.03 * (values.at(-1) - values[0]) || 1;
      return [values[0] - margin, values.at(-1) + margin];
    });
    const normalize = (value, axis) => (value - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]) - 0.5;
    const eye = scene.camera?.eye ?? { x: 1.25, y: 1.25, z: 1.25 };
    const [azimuth, elevation] = [Math.atan2(eye.y, eye.x), Math.atan2(eye.z, Math.hypot(eye.x, eye.y))];
    const project = ([x, y, z]) => [
      y * Math.cos(azimuth) - x * Math.sin(azimuth),
      z * Math.cos(elevation) - (x * Math.cos(azimuth) + y * Math.sin(azimuth)) * Math.sin(elevation),
    ];
    const projectPoints = (points) => {
      const projected = points.map((point) => (point.includes(null) ? [null, null] : project(point)));
      return { type: "scatter", x: projected.map((point) => point[0]), y: projected.map((point) => point[1]) };
    };
    const data = traces.map(({ x, y, z, ...trace }) => {
      const points = x.map((_, index) => [x, y, z].map((values, axis) => (values[index] === null ? null : normalize(values[index], axis))));
      if (trace.marker?.size) trace.marker.size *= 1.8;
      if (trace.line?.width) trace.line.width /= 2;
      return { ...trace, ...projectPoints(points), hoverinfo: "text+name" };
    });

    // The ticks stand on the two near edges of the floor and on the left vertical edge.
    const [nearX, nearY] = [eye.x, eye.y].map((value) => (value < 0 ? -0.5 : 0.5));
    const leftCorner = [[nearX, -nearY, 0], [-nearX, nearY, 0]].sort((a, b) => project(a)[0] - project(b)[0])[0];
    const farCorner = [-nearX, -nearY, -0.5];
    const gridPoints = [];
    const annotations = [[0, nearY, -0.5], [nearX, 0, -0.5], leftCorner].flatMap((center, axis) => {
      const style = scene[`${"xyz"[axis]}axis`] ?? {};
      const ticks = listTicks(style, ranges[axis]).map(([value, text]) => [normalize(value, axis), text]);
      for (const position of [-0.5, 0.5, ...ticks.map(([position]) => position)]) {
        const start = farCorner.with(axis, position);
        for (const other of [0, 1, 2].filter((other) => other !== axis)) {
          gridPoints.push(start, start.with(other, -start[other]), [null]);
        }
      }
      const [[x, y], [endX, endY]] = [center, center.with(axis, 0.5)].map(project);
      const slope = axis === 2 ? Math.PI / 2 : Math.atan((endY - y) / (endX - x));
      const [normalX, normalY] = axis === 2 ? [-1, 0] : [Math.sin(slope), -Math.cos(slope)];
      const makeLabel = ([x, y], text, offset, extra) => ({ x, y, text, showarrow: false, xshift: offset * normalX, yshift: offset * normalY, ...extra });
      const tickWidth = Math.max(0, ...ticks.map(([, text]) => measureText(text, 10)));
      const offset = 10 + (Math.abs(normalX) * tickWidth) / 2;
      return [
        ...ticks.map(([position, text]) => makeLabel(project(center.with(axis, position)), text, offset, { font: { size: 10 } })),
        makeLabel([x, y], wrapText(style.title?.text ?? "", 170, 12), 2 * offset + 14, { textangle: (-slope * 180) / Math.PI }),
      ];
    });
    const grid = { ...projectPoints(gridPoints), mode: "lines", line: { color: GRAY, width: 0.4 }, showlegend: false, hoverinfo: "skip" };
    const hiddenAxis = { visible: false, title: { text: "" } };
    Object.assign(layout, { annotations, xaxis: { ...hiddenAxis }, yaxis: { ...hiddenAxis, scaleanchor: "x" } });
    layout.margin = { ...layout.margin, l: 20, r: 20, b: 20 };
    Object.assign(figure, { data: [...data, { ...grid, zorder: -1 }], layout });
  }

  let hasWebGL;
  const supportsWebGL = () => (hasWebGL ??= Boolean(document.createElement("canvas").getContext("webgl")));

  // Menus
  function setProperty(object, path, value) {
    const keys = path.split(".");
    const parent = keys.slice(0, -1).reduce((child, key) => (child[key] ??= {}), object);
    if (!(keys.at(-1) === "autorange" && parent.autorange === "reversed")) parent[keys.at(-1)] = value;
  }

  // Applies a plotly button of the method "restyle" or "update" to the figure itself.
  function applyButton({ data, layout }, { method, args }) {
    const [traceUpdate, layoutUpdate = {}, indices = [...data.keys()]] = method === "restyle" ? [args[0], {}, args[1]] : args;
    for (const [path, value] of Object.entries(traceUpdate)) {
      indices.forEach((index, position) => setProperty(data[index], path, Array.isArray(value) ? value[position] : value));
    }
    for (const [path, value] of Object.entries(layoutUpdate)) setProperty(layout, path, value);
  }

  function drawPlot(plot, figure, config) {
    const labels = extractLabels(figure.data);
    const annotations = figure.layout.annotations ?? [];
    plot.style.height = `${figure.layout.height}px`;
    const drawn = Plotly.react(plot, figure.data, figure.layout, config);
    if (labels.length) placeLabels(plot, labels, annotations);
    return drawn;
  }

  const appendDiv = (parent, className) => parent.appendChild(Object.assign(document.createElement("div"), { className }));

  // A figure in `container`. Its menus and sliders become select elements, so that no image contains them.
  return class FigureView {
    constructor(container, figure, config) {
      const { updatemenus = [], sliders = [], ...layout } = figure.layout;
      Object.assign(this, { container, figure: { data: figure.data, layout } });
      const saveButton = { name: "save", title: "Save as SVG", icon: Plotly.Icons.camera, click: () => this.save("svg") };
      this.config = { ...config, modeBarButtonsToRemove: ["toImage"], modeBarButtonsToAdd: [saveButton] };
      this.plot = appendDiv(container, "figure-live");
      this.menuBar = appendDiv(container, "figure-menus");
      this.menus = [...updatemenus, ...sliders];
      for (const menu of this.menus) this.addSelect(menu);
    }

    addSelect(menu) {
      const buttons = menu.buttons ?? menu.steps;
      const select = this.menuBar.appendChild(document.createElement("select"));
      select.ariaLabel = `View of ${decodeText(this.figure.layout.title.text)}`;
      for (const { label } of buttons) select.add(new Option(decodeText((menu.currentvalue?.prefix ?? "") + label)));
      select.selectedIndex = menu.active;
      select.onchange = () => {
        menu.active = select.selectedIndex;
        applyButton(this.figure, buttons[menu.active]);
        this.draw();
      };
    }

    // Draws the interactive figure, and again whenever the width of the container changes.
    draw() {
      const figure = structuredClone(this.figure);
      if (figure.layout.scene && !supportsWebGL()) projectScene(figure);
      this.width = this.container.clientWidth;
      fitFigure(figure, this.width, TOOLBAR_HEIGHT);
      const drawn = drawPlot(this.plot, figure, this.config);
      if (this.observer) return drawn;
      this.plot.on("plotly_restyle", () => {
        this.figure.data.forEach((trace, index) => (trace.visible = this.plot.data[index].visible));
        if (this.plot.layout.annotations?.length) this.draw();
      });
      this.observer = new ResizeObserver(() => {
        if (!this.printedElements && ![0, this.width].includes(this.container.clientWidth)) this.draw();
      });
      this.observer.observe(this.container);
      return drawn;
    }

    // Draws the current view, with its zoom, into a new element outside the screen. `button` selects another view.
    drawStatic(width, maxHeight, button) {
      const figure = structuredClone(this.figure);
      if (button) applyButton(figure, structuredClone(button));
      const { layout } = figure;
      const liveLayout = (!button && this.plot.layout) || {};
      if (layout.scene) {
        layout.scene.camera = liveLayout.scene?.camera ?? layout.scene.camera;
        projectScene(figure);
      } else {
        for (const key of listAxisKeys(layout).filter((key) => liveLayout[key]?.autorange === false)) {
          Object.assign(layout[key], { range: [...liveLayout[key].range], autorange: false });
        }
      }
      for (const menu of this.menus.filter((menu) => menu.name === "caption")) {
        figure.layout.title.text += `: ${(button ?? menu.buttons[menu.active]).label}`;
      }
      fitFigure(figure, width, 0, maxHeight);
      const plot = appendDiv(this.container, "figure-static");
      drawPlot(plot, figure, { staticPlot: true });
      return plot;
    }

    async save(format) {
      const plot = this.drawStatic(Math.max(this.container.clientWidth, PRINT_WIDTH));
      const { width, height } = plot.layout;
      const filename = decodeText(this.figure.layout.title.text);
      await Plotly.downloadImage(plot, { format, filename, width, height, scale: format === "png" ? 3 : 1 });
      Plotly.purge(plot);
      plot.remove();
    }

    // Draws every view if they are few. Otherwise draws the current one, with a note that lists the others.
    startPrint() {
      if (this.printedElements) return;
      const { buttons = [null], active = 0 } = this.menus.find((menu) => menu.name !== "style") ?? {};
      const drawView = (button) => this.drawStatic(PRINT_WIDTH, MAX_PRINT_HEIGHT, button === buttons[active] ? null : button);
      if (buttons.length <= MAX_PRINTED_VIEWS) {
        this.printedElements = buttons.map(drawView);
        return;
      }
      this.printedElements = [drawView(null), appendDiv(this.container, "figure-static figure-omitted")];
      const labels = buttons.toSpliced(active, 1).map(({ label }) => decodeText(label));
      const listed = labels.slice(0, MAX_LISTED_VIEWS).join("; ") + (labels.length > MAX_LISTED_VIEWS ? "; ..." : ".");
      this.printedElements[1].textContent = `${labels.length} more views are on screen only: ${listed}`;
    }

    endPrint() {
      for (const element of this.printedElements ?? []) {
        Plotly.purge(element);
        element.remove();
      }
      this.printedElements = undefined;
    }

    destroy() {
      this.observer?.disconnect();
      Plotly.purge(this.plot);
    }
  };
})();
