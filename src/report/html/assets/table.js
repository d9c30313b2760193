/**
 * A table that sorts by any column and shows one page at a time, so that its cost does not grow
 * with the report. A column is {heading, text(row), key(row)?, number?, meter?, className(row)?}.
 */
class PagedTable {
  constructor(container, columns, { pageSize, onChoose }) {
    Object.assign(this, { container, columns, pageSize, onChoose });
    this.order = null;
    this.chosen = null;
  }

  show(rows) {
    this.rows = [...rows];
    this.sort();
    this.page = Math.max(0, Math.floor(this.rows.indexOf(this.chosen) / this.pageSize));
    this.draw();
  }

  sortBy(column) {
    const same = this.order?.column === column;
    this.order = { column, sign: same ? -this.order.sign : column.number ? -1 : 1 };
    this.sort();
    this.page = 0;
    this.draw();
    this.container.querySelector("[aria-sort] button").focus();
  }

  sort() {
    if (!this.order) return;
    const { column, sign } = this.order;
    const key = column.key ?? column.text;
    const collator = new Intl.Collator("en", { numeric: true });
    this.rows.sort((first, second) => {
      const [a, b] = [key(first), key(second)];
      if (a === null || b === null) return (a === null) - (b === null); // Unknown comes last.
      return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
    });
  }

  heading(column) {
    const button = element("button", "", column.heading);
    button.onclick = () => this.sortBy(column);
    const cell = element("th", column.number ? "number" : "", button);
    if (this.order?.column === column) {
      cell.setAttribute("aria-sort", this.order.sign > 0 ? "ascending" : "descending");
    }
    return cell;
  }

  line(row) {
    const cells = this.columns.map((column) => {
      const className = column.number ? "number" : column.className?.(row);
      const text = column.text(row);
      const cell = element("td", className, ...(className === "name" ? breakable(text) : [text]));
      if (column.meter) cell.append(meter(column.key(row), column.meter));
      return cell;
    });
    const line = element("tr", row === this.chosen ? "chosen" : "", ...cells);
    line.tabIndex = 0;
    line.onclick = () => {
      this.chosen = row;
      this.container.querySelector(".chosen")?.classList.remove("chosen");
      line.classList.add("chosen");
      this.onChoose(row);
    };
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    return line;
  }

  pager(start, end) {
    const turn = (label, step, disabled) => {
      const button = element("button", "", label);
      button.disabled = disabled;
      button.onclick = () => {
        this.page += step;
        this.draw();
      };
      return button;
    };
    const count = (n) => n.toLocaleString("en");
    const place = `${count(start + 1)} to ${count(end)} of ${count(this.rows.length)}`;
    const last = end === this.rows.length;
    return element("p", "pager", turn("Previous", -1, start === 0), place, turn("Next", 1, last));
  }

  draw() {
    const start = this.page * this.pageSize;
    const end = Math.min(start + this.pageSize, this.rows.length);
    const head = element("tr", "", ...this.columns.map((column) => this.heading(column)));
    const body = element("tbody", "", ...this.rows.slice(start, end).map((row) => this.line(row)));
    const table = element("table", "choosable", element("thead", "", head), body);
    this.container.replaceChildren(element("div", "scroll", table));
    if (this.rows.length === 0) this.container.append(element("p", "muted", "Nothing matches."));
    if (this.rows.length > this.pageSize) this.container.append(this.pager(start, end));
  }
}
