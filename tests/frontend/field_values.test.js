import assert from "node:assert/strict";
import { test } from "node:test";
import { faultOf, read } from "../../pages/frontend/label/editors/field_values.js";

const SPELLINGS = [
  ["number", 1234.5, ["1,234.50", "1.234,5", "€1 234,50", "about 1234.5 kg"]],
  ["number", -0.5, ["-.5", "−0,5", "-$0.50"]],
  ["number", 1_200_000, ["$1.2m", "1.2M", "1.2 million", "0.0012bn"]],
  ["number", 1.2, ["1.2m", "1.2 Metres"]],
  ["integer", 2000, ["2,000", "2.000", "2k", "two thousand"]],
  ["integer", 21, ["twenty-one nights", "T-21"]],
  ["integer", null, ["2.5", "lots", "3 to 5", "1,2,3", "constructor"]],
  ["date", "2027-03-14", ["2027-03-14", "14/3/2027", "3/14/27", "14.3.2027", "March 14th", "Sunday 14 March at 2pm"]],
  ["date", null, ["2027-02-30", "March", "14", "soon"]],
  ["time", "14:30:00", ["2:30 pm", "at 2.30PM", "14:30:00"]],
  ["datetime", "2027-03-14T14:00:00", ["14 March 2027, 2pm", "2027-03-14 14:00", "2027-03-14T14:00:00"]],
];

for (const [kind, value, spellings] of SPELLINGS)
  test(`${spellings[0]} and its like are the ${kind} ${value}`, () => {
    for (const words of spellings) assert.equal(read(words, { kind }, 2027), value, words);
    assert.equal(faultOf(value, { kind }), "");
  });

test("a value outside its type or its limits has a fault", () => {
  assert.equal(faultOf("lots", { kind: "number" }), "a number");
  assert.equal(faultOf(0, { kind: "integer", limits: [["minimum", 1]] }), "at least 1");
  assert.equal(faultOf("huge", { kind: "choice", choices: ["big"] }), "one of the choices");
  assert.equal(faultOf(1.234, { kind: "number" }), "");
});
