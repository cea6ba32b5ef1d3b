// The console's sections: their places in the menu, who may see them, and their views.
import { h, type VNode } from "preact";
import type { Address } from "./core/address";
import { maySeeComponents, webhookInputs } from "./core/gateway";
import { may } from "./core/session";
import type { IconName } from "./parts/icons";
import { Applications, ApplicationView } from "./views/applications";
import { ComponentView } from "./views/component";
import { Components } from "./views/components";
import { Destinations } from "./views/destinations";
import { Flows } from "./views/flows";
import { Jobs } from "./views/jobs";
import { ScopedMessage } from "./views/message";
import { Overview } from "./views/overview";
import { Routes } from "./views/routes";
import { SearchView } from "./views/search";
import { TransientState } from "./views/state";

export interface Section {
  view: string;
  title: string;
  icon: IconName;
  /** The key that opens the section when pressed after g. */
  shortcut: string;
  isAllowed: () => boolean;
  /** Whether the menu leaves the section out, since this gateway has nothing for it. */
  isUnused?: () => boolean;
  draw: (address: Address) => VNode;
}

const mayRead = () => may("read_messages");

export const SECTIONS: Section[] = [
  {
    view: "",
    title: "Overview",
    icon: "overview",
    shortcut: "o",
    isAllowed: maySeeComponents,
    draw: () => <Overview />,
  },
  {
    view: "routes",
    title: "Routes",
    icon: "routes",
    shortcut: "r",
    isAllowed: maySeeComponents,
    draw: () => <Routes />,
  },
  {
    view: "components",
    title: "Components",
    icon: "components",
    shortcut: "c",
    isAllowed: maySeeComponents,
    draw: (address) => (address.subject ? <ComponentView {...address} /> : <Components />),
  },
  {
    view: "destinations",
    title: "Destinations",
    icon: "destinations",
    shortcut: "d",
    isAllowed: maySeeComponents,
    draw: (address) => <Destinations {...address} />,
  },
  {
    view: "flows",
    title: "Flows",
    icon: "flows",
    shortcut: "f",
    isAllowed: maySeeComponents,
    draw: (address) => <Flows {...address} />,
  },
  {
    view: "applications",
    title: "Applications",
    icon: "applications",
    shortcut: "a",
    isAllowed: mayRead,
    isUnused: () => webhookInputs().length === 0,
    draw: (address) => (address.subject ? <ApplicationView {...address} /> : <Applications {...address} />),
  },
  {
    view: "messages",
    title: "Output search",
    icon: "search",
    shortcut: "m",
    isAllowed: mayRead,
    draw: (address) => (address.subject ? <ScopedMessage {...address} /> : <SearchView {...address} />),
  },
  {
    view: "errors",
    title: "Error Queue",
    icon: "errors",
    shortcut: "e",
    isAllowed: mayRead,
    draw: (address) => <SearchView {...address} />,
  },
  {
    view: "jobs",
    title: "Jobs",
    icon: "jobs",
    shortcut: "j",
    isAllowed: () => may("modify_messages"),
    draw: () => <Jobs />,
  },
  {
    view: "state",
    title: "Transient state",
    icon: "state",
    shortcut: "s",
    isAllowed: () => may("read_state"),
    draw: (address) => <TransientState {...address} />,
  },
];

export const allowedSections = () => SECTIONS.filter((section) => section.isAllowed() && !section.isUnused?.());

/** A user who may not see the overview starts at the first section that they may. */
export function sectionAt({ view }: Address): Section | undefined {
  return (view === "" ? allowedSections()[0] : undefined) ?? SECTIONS.find((section) => section.view === view);
}
