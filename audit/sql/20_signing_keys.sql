CALL a2a.protect('audit_signingkey', 'false', 'SELECT, INSERT, UPDATE');
