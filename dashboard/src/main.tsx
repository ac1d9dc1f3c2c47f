import { render } from "preact";
import { SignInPage } from "./pages/sign-in.tsx";
import { Shell } from "./shell.tsx";
import { apiKey } from "./state/session.ts";

function App() {
  return apiKey.value === null ? <SignInPage /> : <Shell />;
}

render(<App />, document.getElementById("app") as HTMLElement);
