-- The database and its two roles. Run it with psql 15 or newer, as a role with CREATEROLE and
-- CREATEDB. The passwords come from the environment, so that no command line shows them.

\set ON_ERROR_STOP on
\getenv owner_password OWNER_PASSWORD
\getenv server_password SERVER_PASSWORD

BEGIN;
CREATE ROLE a2a_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE a2a_server LOGIN PASSWORD :'server_password';
-- Only a member of a role can give it a database. The grant names the administrator, because
-- some versions of Supabase's PostgreSQL crash when it has a keyword in place of a name.
SELECT current_user AS administrator \gset
GRANT a2a_owner TO :"administrator";
COMMIT;

CREATE DATABASE a2a OWNER a2a_owner ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE a2a FROM PUBLIC;
GRANT CONNECT ON DATABASE a2a TO a2a_server;
