// Runs the console's tests in one process, so that they share a browser. SAFEGATE names the gateway's program.
import "./session.test.mjs";
import "./overview.test.mjs";
import "./health.test.mjs";
import "./search.test.mjs";
import "./actions.test.mjs";
import "./lists.test.mjs";
import "./message.test.mjs";
import "./editor.test.mjs";
import "./state.test.mjs";
import "./markup.test.mjs";
import "./applications.test.mjs";
import "./portal.test.mjs";
