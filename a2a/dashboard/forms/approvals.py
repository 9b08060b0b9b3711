"""The form that decides a request for approval or answers a question."""

from a2a.dashboard.forms import Form, TextField, Values
from contracts.models import Approval
from core.refusals import Code, Refusal


class Decision(Form):
    decision = TextField()  # This is "approve", "deny", or an option's place in the list, from 0.
    answer = TextField()
    comment = TextField()
    back = TextField()  # This is "contract" if the form was on that page.

    def read_for(self, approval: Approval) -> Values:
        """Return the arguments of `approvals.decide`."""
        values = self.read()
        decision, answer, comment = values["decision"], values["answer"], values["comment"]
        if decision == "approve":
            return {"approved": True, "answer": answer, "comment": comment}
        choices = {str(place): option for place, option in enumerate(approval.options)}
        if decision != "deny" and decision not in choices:
            raise Refusal(Code.VALIDATION_ERROR, "Choose with one of the buttons.")
        # Words that were typed before another button was pressed go along as the comment.
        return {
            "approved": decision != "deny",
            "answer": choices.get(decision, ""),
            "comment": comment or answer,
        }
