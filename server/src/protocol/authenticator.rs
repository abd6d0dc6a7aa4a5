//! Passwords: SCRAM-SHA-256 for PostgreSQL's clients, and the same verifiers for the console's.

use oribi_session::{Engine, SUPERUSER};
use oribi_types::{Error, Result, bail, error};
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, ScramServerAuth, gen_salted_password};
use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::error::PgWireError;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::socket::{Received, Socket};

const SALT_BYTES: usize = 16;

/// One password is hashed at a time, so that wrong ones cannot take the processors from queries.
static HASHING: Semaphore = Semaphore::const_new(1);

/// Stands for one password of one role. It is a hash, so the time that a comparison takes gives nothing away.
#[derive(Clone, PartialEq)]
pub struct Credential([u8; 32]);

impl Credential {
    fn of(secret: &ScramSecret) -> Credential {
        let (ScramSecret::Verifier { stored_key: key, .. } | ScramSecret::SaltedPassword { salted_password: key, .. }) =
            secret;
        Credential(Sha256::digest(key).into())
    }
}

pub struct Authenticator {
    scram: ScramServerAuth,
    /// Derives a steady salt for each name without a stored one, so that a stranger cannot tell which roles exist.
    salt_key: [u8; 32],
    salted_superuser_password: Vec<u8>,
}

impl Authenticator {
    pub fn new(superuser_password: &str, certificates: &[u8]) -> Result<Self, PgWireError> {
        let mut scram = ScramServerAuth::new();
        scram.configure_certificate(certificates)?;
        let salt_key = rand::random();
        let salted = gen_salted_password(superuser_password, &salt(&salt_key, SUPERUSER), SCRAM_ITERATIONS)?;
        Ok(Authenticator { scram, salt_key, salted_superuser_password: salted })
    }

    pub(super) async fn authenticate(&self, socket: &Socket, engine: &Engine, user: &str) -> Result<()> {
        let refuse = |cause| match cause {
            PgWireError::InvalidPassword(_) => wrong_password(user),
            cause => error!(ProtocolViolation, "malformed SCRAM message: {cause}"),
        };
        let mut scram = self.scram.clone();
        scram.set_channel_binding_supported(socket.is_encrypted());
        let bound = scram.supports_channel_binding().then_some(SCRAM_SHA_256_PLUS_METHOD);
        let methods: Vec<_> = bound.into_iter().chain([SCRAM_SHA_256_METHOD]).map(str::to_owned).collect();

        let first = ask(socket, Authentication::SASL(methods.clone())).await?;
        let first = first.into_sasl_initial_response().map_err(refuse)?;
        if !methods.contains(&first.auth_method) {
            bail!(ProtocolViolation, "client selected an invalid SASL authentication mechanism");
        }
        let secret = self.secret(engine, user).await?;
        let (challenge, scram) =
            scram.on_client_first_message_with_secret(&first.data.unwrap_or_default(), secret).map_err(refuse)?;
        let proof = ask(socket, Authentication::SASLContinue(challenge.into())).await?;
        let proof = proof.into_sasl_response().map_err(refuse)?;
        let signature = scram.on_client_final_message(&proof.data).map_err(refuse)?;
        socket.send(Backend::Authentication(Authentication::SASLFinal(signature.into())));
        Ok(())
    }

    /// For a password that was sent as it is. A name that is no role's takes as long to refuse as a wrong password.
    pub async fn check_password(&self, engine: &Engine, user: &str, password: String) -> Result<Credential> {
        let secret = self.secret(engine, user).await?;
        let expected = Credential::of(&secret);
        let ScramSecret::Verifier { salt, iterations, .. } = secret else { return Err(wrong_password(user)) };
        let turn = HASHING.acquire().await.map_err(Error::internal)?;
        let given = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let salted = gen_salted_password(&password, &salt, iterations).ok()?;
            Some(Credential::of(&ScramSecret::verifier_from_salted_password(salt, salted, iterations)))
        });
        given.await.map_err(Error::internal)?.filter(|given| *given == expected).ok_or_else(|| wrong_password(user))
    }

    /// Whether the role still exists, and has the same password.
    pub async fn is_current(&self, engine: &Engine, user: &str, credential: &Credential) -> Result<bool> {
        Ok(Credential::of(&self.secret(engine, user).await?) == *credential)
    }

    async fn secret(&self, engine: &Engine, user: &str) -> Result<ScramSecret> {
        let salted_password = match engine.verifier(user).await? {
            _ if user == SUPERUSER => self.salted_superuser_password.clone(),
            Some(oribi_session::Verifier { salt, iterations, stored_key, server_key }) => {
                return Ok(ScramSecret::Verifier { salt, iterations, stored_key, server_key });
            }
            None => rand::random::<[u8; 32]>().to_vec(),
        };
        Ok(ScramSecret::verifier_from_salted_password(salt(&self.salt_key, user), salted_password, SCRAM_ITERATIONS))
    }
}

fn wrong_password(user: &str) -> Error {
    error!(InvalidPassword, "password authentication failed for user \"{user}\"")
}

fn salt(key: &[u8; 32], user: &str) -> Vec<u8> {
    Sha256::new().chain_update(key).chain_update(user).finalize()[..SALT_BYTES].to_vec()
}

async fn ask(socket: &Socket, request: Authentication) -> Result<PasswordMessageFamily> {
    socket.send(Backend::Authentication(request));
    socket.flush().await?;
    match socket.receive().await? {
        Received::Message(Frontend::PasswordMessageFamily(answer)) => Ok(answer),
        _ => bail!(ProtocolViolation, "expected a SASL response"),
    }
}
