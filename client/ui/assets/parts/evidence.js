// What the gates found, and what shows each criterion.

import { h } from "../dom.js";
import { counted, dotted } from "../words.js";

/** @param {Api.Evidence} evidence */
export function verdict({ verdict, stage, tests, challenge, red_tests = [] }) {
  const counts = {
    none: "No tests were run",
    exit_code: "Only the tests' exit code is known",
    per_test: `${tests.passed} passed, ${tests.failed} failed, ${tests.skipped} skipped`,
  };
  const words = dotted(
    stage === "red" && "Tests only, which must fail",
    counts[tests.basis],
    tests.quick && "the quick command only",
    tests.flaky.length > 0 && `flaky: ${tests.flaky.join(", ")}`,
    challenge && `a challenger wrote ${counted(challenge.written, "test")}, and ${challenge.failed} failed`);
  const red = red_tests.map(({ name, failure }) => h("div.dim.proof", h("code", name), failure == null ? " passes already" : " fails"));
  return [h("p.verdict", h(`span.badge.${verdict}`, `Gates: ${verdict}`), words), red];
}

/** @param {Api.Proof} proof */
function resultOf({ failed_before, passes }) {
  if (passes == null) return h("span", " exists; the suite gives no result for each test");
  if (!passes) return h("span.bad", " does not pass");
  if (failed_before == null) return h("span", " passes; it was not tried on the base");
  return failed_before ? h("span.good", " failed before, passes now") : h("span.warn", " passes, and passed before too");
}

/** @param {string[]} texts @param {Api.Evidence | null} evidence */
export function criteria(texts, evidence) {
  /** @param {number} number */
  const shownBy = (number) => evidence?.proof?.filter((proof) => proof.criterion === number).map((proof) => h("div.dim.proof", h("code", proof.test), resultOf(proof)));
  return texts.length > 0 && [h("h3", "Criteria"), h("ol", texts.map((text, at) => h("li.text", text, shownBy(at + 1))))];
}
