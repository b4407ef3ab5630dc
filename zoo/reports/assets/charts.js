// Draws the charts that charts.py describes. Text reaches the page only through textContent, and
// reaches plotly, which reads some HTML, only through plain().
"use strict";
(() => {
  const [axesText, ...chartTexts] = document.getElementById("chart-data").textContent.split("\n");
  const axes = JSON.parse(axesText);

  const LISTED_AT_ONCE = 200; // more of a picker's list is added as it is scrolled
  const FEW_POINTS = 16; // a line this short has a dot at each point
  const RIVAL_COLOURS = ["#8a97a5", "#2e9e6b", "#e08a1e", "#9467bd", "#c9506b", "#22a6b3", "#8c6d46", "#b0b836"];
  const STYLES = {
    actual: { color: "#2b3947", width: 1.5 },
    model: { color: "#1f6fb2", width: 2.5 },
    tested: { color: "#e08a1e", width: 1.5, dash: "dot" },
    rival: { width: 1.25 },
    limit: { color: "#c9352b", width: 1, dash: "dash" },
    alarms: { color: "#c9352b", dots: true },
    filled: { color: "#1f6fb2", dots: true },
  };
  const SHADE = "rgba(31, 111, 178, 0.14)";

  function plain(text) {
    return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  }

  function element(tag, text = "", className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
  }

  function formatter(decimals, padded) {
    const digits = Math.min(decimals, 20);
    const format = new Intl.NumberFormat("en-US", {
      minimumFractionDigits: padded ? digits : 0,
      maximumFractionDigits: digits,
    });
    return (value) => {
      if (value === null) return "-";
      const extreme = Math.abs(value) >= 1e15 || (value !== 0 && Math.abs(value) < 1e-6);
      return extreme ? value.toExponential(3) : format.format(value + 0);
    };
  }

  function lineTraces(name, style, x, y, format) {
    const { dots, ...line } = style;
    const alone = (i) => (y[i - 1] ?? null) === null && (y[i + 1] ?? null) === null;
    const dotted = x.length <= FEW_POINTS && !line.dash;
    const sizes = y.map((value, i) => (value !== null && (dotted || alone(i)) ? 5 : 0));
    let mode = sizes.some(Boolean) ? "lines+markers" : "lines";
    if (dots) mode = "markers";
    const marker = { color: line.color, size: dots ? 7 : sizes, opacity: 1, line: { width: 0 } };
    return [{ name, x, y, mode, line, marker, text: y.map(format), hovertemplate: "%{text}" }];
  }

  function bandTraces(name, x, lower, upper, format) {
    const shared = { name, legendgroup: name, mode: "lines" };
    const text = lower.map((low, i) => `${format(low)} to ${format(upper[i])}`);
    const hover = { ...shared, x, y: upper, text, hovertemplate: "%{text}", showlegend: false, line: { width: 0 } };
    const shape = { ...shared, x: [], y: [], hoverinfo: "skip" };
    // Each run of known steps is a closed outline; one step alone is a thick stroke.
    let run = [];
    let longest = 0;
    for (let i = 0; i <= x.length; i++) {
      if (i < x.length && lower[i] !== null && upper[i] !== null) {
        run.push(i);
      } else if (run.length) {
        longest = Math.max(longest, run.length);
        const back = [...run].reverse();
        shape.x.push(...run.map((j) => x[j]), ...back.map((j) => x[j]), null);
        shape.y.push(...run.map((j) => upper[j]), ...back.map((j) => lower[j]), null);
        run = [];
      }
    }
    const look = longest > 1 ? { fill: "toself", fillcolor: SHADE, line: { width: 0 } } : { line: { width: 14, color: SHADE } };
    return [{ ...shape, ...look }, hover];
  }

  function traces(chart) {
    const format = formatter(chart.decimals, false);
    let rivals = 0;
    return chart.lines.flatMap(([name, kind, axis, first, second]) => {
      if (kind === "band") {
        return bandTraces(plain(name), axes[axis], chart.arrays[first], chart.arrays[second], format);
      }
      const style = { ...STYLES[kind] };
      style.color ??= RIVAL_COLOURS[rivals++ % RIVAL_COLOURS.length];
      return lineTraces(plain(name), style, axes[axis], chart.arrays[first], format);
    });
  }

  function layout(chart) {
    const [xLabel, yLabel] = chart.labels.map(plain);
    const times = chart.lines.flatMap((line) => axes[line[2]]);
    const xaxis = { title: { text: xLabel }, showgrid: false, linecolor: "#c3ccd6", zeroline: false, automargin: true };
    Object.assign(xaxis, { spikethickness: 1, spikecolor: "#8a97a5", spikedash: "solid" });
    if (typeof times[0] === "string") {
      xaxis.type = "date";
      const longest = times.reduce((most, time) => Math.max(most, time.length), 0);
      xaxis.hoverformat = { 10: "%a %-d %b %Y", 16: "%a %-d %b %Y %H:%M", 19: "%-d %b %Y %H:%M:%S" }[longest];
      if (times.every((time) => /^\d+-\d+-01$/.test(time))) xaxis.hoverformat = "%b %Y";
    } else if (times.every(Number.isInteger)) {
      xaxis.tickformat = "d";
      if (new Set(times).size <= FEW_POINTS) xaxis.tickvals = times;
    }
    return {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5a6877" },
      margin: { l: 56, r: 24, t: 52, b: xLabel ? 52 : 36 },
      hovermode: "x unified",
      hoverdistance: 4,
      hoverlabel: { bgcolor: "#fff", bordercolor: "#c3ccd6", namelength: 40 },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      xaxis,
      yaxis: { title: { text: yLabel }, gridcolor: "#edf0f4", zerolinecolor: "#d5dce4", automargin: true, separatethousands: true, exponentformat: "B", minexponent: 6 },
    };
  }

  function valuesTable(chart) {
    const { headings, axis, arrays } = chart.table;
    const format = formatter(chart.decimals, true);
    const table = element("table");
    const cells = (tag, texts) => texts.map((text, i) => element(tag, text, i ? "figure" : "words"));
    table.createTHead().insertRow().append(...cells("th", headings));
    const body = table.createTBody();
    axes[axis].forEach((time, row) => {
      body.insertRow().append(...cells("td", [time, ...arrays.map((i) => format(chart.arrays[i][row]))]));
    });
    return table;
  }

  function draw(figure, number) {
    const chart = JSON.parse(chartTexts[number]);
    figure.querySelector("h3").textContent = chart.title;
    figure.querySelector(".caption").textContent = chart.caption;
    figure.querySelector(".values").replaceChildren(chart.table ? valuesTable(chart) : "");
    const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
    const config = { responsive: true, displaylogo: false, modeBarButtons: buttons };
    Plotly.react(figure.querySelector(".plot"), traces(chart), layout(chart), config);
  }

  function searchable(text) {
    return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  }

  function startPicker(picker) {
    const entries = JSON.parse(picker.querySelector("script").textContent);
    const names = entries.map(([title]) => searchable(title));
    const search = picker.querySelector("input");
    const list = picker.querySelector(".list");
    let matches = [];
    let current = null;

    function mark() {
      [...list.children].forEach((button, i) => (button.ariaCurrent = matches[i] === current ? "true" : null));
    }

    function pick(position) {
      if (position !== current) draw(picker.querySelector("figure"), entries[position][2]);
      current = position;
      mark();
    }

    function listMore() {
      const listed = list.children.length;
      for (const position of matches.slice(listed, listed + LISTED_AT_ONCE)) {
        const [title, detail] = entries[position];
        const button = element("button");
        button.title = title;
        button.append(element("span", title), element("span", detail));
        button.addEventListener("click", () => pick(position));
        list.append(button);
      }
      mark();
    }

    function filter() {
      const wanted = searchable(search.value).trim();
      const words = wanted.split(/\s+/);
      matches = [...names.keys()].filter((i) => words.every((word) => names[i].includes(word)));
      matches.sort((a, b) => (names[b] === wanted) - (names[a] === wanted));
      const [found, all] = [matches, entries].map((items) => items.length.toLocaleString("en-US"));
      picker.querySelector(".count").textContent = `${found} of ${all}`;
      list.replaceChildren();
      listMore();
    }

    function follow(hash) {
      const position = Number(hash.slice(picker.id.length + 2));
      if (hash !== `#${picker.id}-${position}` || !(position in entries)) return;
      pick(position);
      picker.scrollIntoView();
    }

    search.addEventListener("input", () => {
      filter();
      if (search.value && matches.length) pick(matches[0]);
    });
    list.addEventListener("scroll", () => {
      if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) listMore();
    });
    picker.querySelector(".choices").addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const place = matches.indexOf(current) + step;
      if (!(place in matches)) return;
      event.preventDefault();
      while (place >= list.children.length) listMore();
      pick(matches[place]);
      list.children[place].scrollIntoView({ block: "nearest" });
    });
    document.addEventListener("click", (event) => follow(event.target.closest("a")?.hash ?? ""));

    filter();
    follow(location.hash);
    if (current === null) pick(0);
  }

  document.querySelectorAll("[data-chart]").forEach((figure) => draw(figure, figure.dataset.chart));
  document.querySelectorAll(".picker").forEach(startPicker);
})();
