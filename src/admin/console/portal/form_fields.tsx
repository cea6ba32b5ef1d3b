// The fields of the portal's dialogs. Each shows the API's refusal of it.
import { h } from "preact";
import { problemAt } from "../parts/dialog";
import { bind, Field } from "../parts/fields";

interface TextFieldProps<Key extends string> {
  draft: Record<NoInfer<Key>, string>;
  /** The member of the draft, which has the name of the API's field. */
  name: Key;
  label: string;
  hint?: string;
  placeholder?: string;
  inputMode?: "url" | "numeric";
}

export function textField<Key extends string>({
  draft,
  name,
  label,
  hint,
  placeholder,
  inputMode,
}: TextFieldProps<Key>) {
  const problem = problemAt(name);
  const attributes = { placeholder, inputmode: inputMode, autocapitalize: "off", "aria-invalid": problem && "true" };
  return (
    <Field label={label} hint={hint} problem={problem}>
      <input {...attributes} {...bind(draft, name)} />
    </Field>
  );
}
