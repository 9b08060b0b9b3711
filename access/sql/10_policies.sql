-- Agents form a directory that every declared scope can read.
CALL a2a.protect('access_agent', $$a2a.scope() <> ''$$, 'SELECT, INSERT, UPDATE');
CREATE POLICY change_own ON access_agent AS RESTRICTIVE FOR UPDATE
    USING (a2a.sees_all() OR id = ANY (a2a.own_agents()));
CREATE POLICY register ON access_agent AS RESTRICTIVE FOR INSERT WITH CHECK (a2a.sees_all());

CALL a2a.protect('access_key', 'agent_id = ANY ($own)', 'SELECT, INSERT, UPDATE');
CALL a2a.protect('access_receipt', 'agent_id = ANY ($own)');
CALL a2a.protect('access_usage', 'agent_id = ANY ($own)');

CALL a2a.protect('access_operator', $$id = a2a.scope_id('operator')$$, 'SELECT, INSERT, UPDATE');
CALL a2a.protect('access_signin', $$operator_id = a2a.scope_id('operator')$$);
CALL a2a.protect('access_membership', $$operator_id = a2a.scope_id('operator')$$);
CALL a2a.protect(
    'access_team', 'id IN (SELECT team_id FROM access_membership)', 'SELECT, INSERT, UPDATE'
);
CALL a2a.protect('access_setuplink', 'false');
CALL a2a.protect('access_invitation', 'false');
CALL a2a.protect(
    'access_joinlink', $$a2a.scope_id('operator') IS NOT NULL AND agent_id = ANY ($own)$$
);
CALL a2a.protect('access_encryptionkey', 'false', 'SELECT, INSERT, UPDATE');

-- Anyone may see that the switch is on, even with no scope: a hidden row would read as "off".
CALL a2a.protect('access_killswitch', 'false', 'SELECT, INSERT, DELETE');
CREATE POLICY known_to_all ON access_killswitch FOR SELECT USING (a2a.scope() IS NOT NULL);
