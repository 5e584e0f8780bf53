import { runSession } from "../../run-session.mjs";

export async function POST() {
  return new Response(await runSession().catch(String));
}
