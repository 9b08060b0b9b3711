CALL a2a.protect('contracts_approval', 'agent_id = ANY ($own)', 'SELECT, INSERT, UPDATE');
-- An agent may only find that its request has expired. Deciding is for people.
CREATE POLICY people_decide ON contracts_approval AS RESTRICTIVE USING (true)
    WITH CHECK (a2a.scope_id('agent') IS NULL OR status IN ('pending', 'expired'));
