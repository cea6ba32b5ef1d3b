import { Component, type ComponentChildren, h } from "preact";
import { count } from "../core/format";
import { redraw } from "../core/redraw";
import { Button } from "./basics";

export interface Column<Row> {
  title: string;
  /** In place of the title. */
  head?: ComponentChildren;
  look?: "number" | "wide" | "tight" | "buttons";
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  rows: Row[];
  columns: (Column<Row> | false)[];
  keyOf: (row: Row) => string;
  /** How many rows are drawn before the user asks for more. */
  step?: number;
}

/** At phone width each row becomes a block, and its cells carry their titles. */
export class Table<Row> extends Component<Props<Row>> {
  private steps = 1;

  private readonly showMore = () => {
    ++this.steps;
    redraw();
  };

  render() {
    const { rows, keyOf, step = 200 } = this.props;
    const columns = this.props.columns.filter((column) => column !== false);
    const shown = rows.slice(0, this.steps * step);
    return (
      <div class="table">
        <table>
          <thead>
            <tr>
              {columns.map(({ title, head, look }) => (
                <th scope="col" class={look}>
                  {head ?? <span>{title}</span>}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr key={keyOf(row)}>
                {columns.map(({ title, look, cell }) => (
                  <td class={look} data-title={title}>
                    <div>{cell(row)}</div>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {shown.length < rows.length && (
          <footer>
            {count(shown.length)} of {count(rows.length)} <Button onClick={this.showMore}>Show more</Button>
          </footer>
        )}
      </div>
    );
  }
}
