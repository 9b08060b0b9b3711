CALL a2a.protect('contracts_contract', 'party_ids && $own', 'SELECT, INSERT, UPDATE');

-- These two follow their contract, whose own policy applies inside the sub-select.
CALL a2a.protect(
    'contracts_participant',
    'EXISTS (SELECT FROM contracts_contract contract WHERE contract.id = contract_id)',
    'SELECT, INSERT, UPDATE'
);
CALL a2a.protect(
    'contracts_message',
    'EXISTS (SELECT FROM contracts_contract contract WHERE contract.id = contract_id)',
    'SELECT, INSERT'
);
