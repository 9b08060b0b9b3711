CALL a2a.protect(
    'oversight_messagecount', $$a2a.scope_id('operator') IS NOT NULL AND party_ids && $own$$
);
CALL a2a.protect(
    'oversight_refusalcount', $$a2a.scope_id('operator') IS NOT NULL AND agent_id = ANY ($own)$$
);
CALL a2a.protect('oversight_mark', $$a2a.scope_id('operator') IS NOT NULL$$);
CALL a2a.protect('oversight_announcement', 'false');
CALL a2a.protect('oversight_loop', $$a2a.scope_id('operator') IS NOT NULL AND agent_ids && $own$$);

-- Beside the entries about their agents, a team's member may read their own, and those of the
-- contracts that they can see.
CREATE POLICY for_members ON audit_entry FOR SELECT USING (
    actor_id = (SELECT a2a.scope_id('operator')) OR (
        (SELECT a2a.scope_id('operator')) IS NOT NULL
        AND (SELECT true FROM contracts_contract contract WHERE contract.id = contract_id)
    )
);
