import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { signIn } from "../api/session";
import { Field } from "../ui/Controls";
import { ErrorNotice } from "../ui/States";

const HINT = "An admin can make you a key. On the server, `tolmach keys link` prints a link that signs you in.";

export function SignIn({ linkError }: { linkError: Error | null }) {
  const [key, setKey] = useState("");
  const signInMutation = useMutation({ mutationFn: () => signIn({ key }) });
  return (
    <main className="sign-in">
      <title>Sign in · Tolmach</title>
      <form
        className="card card-body stack"
        onSubmit={(event) => {
          event.preventDefault();
          signInMutation.mutate();
        }}
      >
        <img src="/icon.svg" alt="" width={40} height={40} />
        <div>
          <h1>Sign in to Tolmach</h1>
          <p className="muted">Train, test and serve your translation models.</p>
        </div>
        <ErrorNotice error={signInMutation.isIdle ? linkError : signInMutation.error} />
        <Field label="API key" hint={HINT}>
          {(control) => (
            // Without a name, so that no submission could ever put it in an address.
            <input
              {...control}
              type="password"
              autoComplete="current-password"
              autoFocus
              required
              value={key}
              onChange={(event) => setKey(event.target.value)}
            />
          )}
        </Field>
        <button className="primary" disabled={signInMutation.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
