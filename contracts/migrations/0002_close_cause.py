from django.db import migrations, models

# A contract that has already ended gets its cause from the audit entry of its end. An agent
# chooses the words of its reason, so the words count only where somebody else acted.
CAUSES = """
UPDATE contracts_contract contract SET close_cause = coalesce((
    SELECT CASE
        WHEN entry.action = 'contract.expired' THEN 'deadline'
        WHEN entry.actor_kind = 'agent' THEN 'party'
        WHEN contract.close_reason = 'System kill switch activated' THEN 'kill_switch'
        WHEN contract.close_reason LIKE 'Agent % was retired' THEN 'retired'
        WHEN entry.actor_kind <> 'system' THEN 'person'
        WHEN contract.close_reason = 'Max turns reached' THEN 'turns'
        WHEN contract.close_reason LIKE 'Closed while idle%' THEN 'idle'
        ELSE 'person'
    END
    FROM audit_entry entry
    WHERE entry.contract_id = contract.id AND entry.action IN (
        'contract.rejected', 'contract.cancelled', 'contract.closed', 'contract.expired'
    )
    ORDER BY entry.id DESC LIMIT 1
), 'party')
WHERE closed_at IS NOT NULL
"""


class Migration(migrations.Migration):
    dependencies = [("contracts", "0001_initial"), ("audit", "0001_initial")]

    operations = [
        migrations.AddField(
            "contract",
            "close_cause",
            models.TextField(
                choices=[
                    ("party", "Party"),
                    ("person", "Person"),
                    ("turns", "Turns"),
                    ("deadline", "Deadline"),
                    ("idle", "Idle"),
                    ("retired", "Retired"),
                    ("kill_switch", "Kill Switch"),
                ],
                null=True,
            ),
        ),
        migrations.RunSQL([CAUSES], migrations.RunSQL.noop),
    ]
