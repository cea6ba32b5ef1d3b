import { Component, h } from "preact";
import { session, signIn } from "../core/session";
import { Notice } from "../parts/basics";
import { bind, Field, onSubmit } from "../parts/fields";

export class SignIn extends Component {
  private readonly draft = { token: "" };

  override componentDidMount() {
    this.base?.querySelector("input")?.focus();
  }

  render() {
    return (
      <main class={`sign-in ${session.isChecking ? "loading" : ""}`}>
        <form class="card" onSubmit={onSubmit(() => signIn(this.draft.token))}>
          <h1 class="brand">
            <img src="icon.svg" alt="" /> safegate
          </h1>
          <Field label="Token">
            <input type="password" required autocomplete="current-password" {...bind(this.draft, "token")} />
          </Field>
          {session.problem && <Notice tone="bad">{session.problem}</Notice>}
          <button type="submit" class="primary">
            Sign in
          </button>
          <p class="quiet">
            On the gateway's machine, <code>safegate console</code> prints a link that signs you in. The token itself is
            in the file <code>admin.token</code> in the data folder.
          </p>
        </form>
      </main>
    );
  }
}
