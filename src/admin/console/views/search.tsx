// Output search, and the Error Queue, which is a search of one queue.
import { Component, h } from "preact";
import { type Address, linkTo, parametersOf } from "../core/address";
import { count, sum } from "../core/format";
import { errorGroups } from "../core/gateway";
import { changes } from "../core/live";
import { Search } from "../core/search";
import type { ErrorGroup } from "../core/types";
import { Card, Empty, Page, When } from "../parts/basics";
import { type Column, Table } from "../parts/table";
import { SearchForm } from "./search_form";
import { SearchResults } from "./search_results";

const GROUP_COLUMNS: Column<ErrorGroup>[] = [
  {
    title: "Failed at",
    cell: ({ component, cause }) => <a href={linkTo("errors", { output: component, cause })}>{component}</a>,
  },
  { title: "Cause", cell: (row) => <code>{row.cause}</code> },
  { title: "Messages", look: "number", cell: (row) => count(row.count) },
  { title: "Latest", cell: (row) => <When time={row.last_failed_at} /> },
  { title: "Latest detail", look: "wide", cell: (row) => <div class="reason">{row.error_detail}</div> },
];

/** Undefined if the query has a filter that the groups know nothing of. */
function groupsWithin(query: URLSearchParams): ErrorGroup[] | undefined {
  if ([...query.keys()].some((name) => name !== "output" && name !== "cause")) return undefined;
  const allows = (name: string, value: string | null) => !query.has(name) || query.get(name) === value;
  return errorGroups().data?.filter((group) => allows("output", group.component) && allows("cause", group.cause));
}

function filterOf({ view, query }: Address): URLSearchParams {
  const filter = parametersOf(query);
  if (view === "errors") filter.set("queue", "error");
  return filter;
}

const NoMatch = () => (
  <Empty title="No message matches">
    Text and properties must match exactly, letter case too. Finished messages leave the history in time.
  </Empty>
);

export class SearchView extends Component<Address> {
  private search = new Search(filterOf(this.props));
  private largestGroup?: ErrorGroup;
  private readonly reload = () => void this.search.reload();

  override componentWillMount() {
    changes.addEventListener("change", this.reload);
    this.reload();
  }

  override componentWillReceiveProps(address: Address) {
    if (filterOf(address).toString() === this.search.filter.toString()) return;
    this.search.stop();
    this.search = new Search(filterOf(address));
    this.reload();
  }

  /** Rows never move by themselves, but an empty list must not contradict the counts above it. */
  override componentDidUpdate() {
    const groups = this.props.view === "errors" ? groupsWithin(parametersOf(this.props.query)) : undefined;
    if (groups?.[0] === this.largestGroup) return;
    this.largestGroup = groups?.[0];
    if (this.largestGroup && this.search.rows.length === 0 && !this.search.isLoading) this.reload();
  }

  override componentWillUnmount() {
    changes.removeEventListener("change", this.reload);
    this.search.stop();
  }

  private errorQueue(query: URLSearchParams) {
    const groups = groupsWithin(query);
    const empty = (
      <Empty title="The Error Queue is empty">A message comes here when it fails and no connector takes it on.</Empty>
    );
    return (
      <Page title="Error Queue" about="Messages that failed for good, and wait for an operator.">
        {groups && groups.length > 0 && (
          <Card title="By cause">
            <Table rows={groups} columns={GROUP_COLUMNS} keyOf={(row) => `${row.component} ${row.cause}`} step={6} />
          </Card>
        )}
        <SearchForm key="form" view="errors" query={query} onRepeat={this.reload} />
        <SearchResults
          key="results"
          search={this.search}
          total={groups && sum(groups.map((group) => group.count))}
          empty={query.toString() ? <NoMatch /> : empty}
        />
      </Page>
    );
  }

  render() {
    const query = parametersOf(this.props.query);
    if (this.props.view === "errors") return this.errorQueue(query);
    const empty = <Empty title="No messages yet">Each one that the gateway accepts can be found here.</Empty>;
    return (
      <Page title="Output search" about="Every stored message, newest first.">
        <SearchForm view="messages" query={query} onRepeat={this.reload} />
        <SearchResults search={this.search} empty={query.toString() ? <NoMatch /> : empty} />
      </Page>
    );
  }
}
