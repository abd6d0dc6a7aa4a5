//! Who is logged in to the console.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use oribi_session::{Engine, Login};
use oribi_types::{Result, bail};
use parking_lot::Mutex;

use crate::protocol::{Authenticator, Credential};

/// One more ends that role's oldest.
const MAX_LOGINS_PER_ROLE: usize = 32;
const MAX_LOGINS: usize = 4096;

pub struct Logins {
    engine: Arc<Engine>,
    authenticator: Arc<Authenticator>,
    lifetime: Duration,
    by_token: Mutex<HashMap<String, Entry>>,
}

#[derive(Clone)]
struct Entry {
    user: String,
    credential: Credential,
    made: Instant,
}

impl Logins {
    pub fn new(engine: Arc<Engine>, authenticator: Arc<Authenticator>, lifetime: Duration) -> Logins {
        Logins { engine, authenticator, lifetime, by_token: Mutex::default() }
    }

    /// Gives a token if the password is right and the role may connect.
    pub async fn log_in(&self, login: Login, password: String) -> Result<String> {
        let user = login.user.clone();
        let credential = self.authenticator.check_password(&self.engine, &user, password).await?;
        drop(self.engine.connect(login).await?);

        let mut by_token = self.by_token.lock();
        by_token.retain(|_, entry| entry.made.elapsed() < self.lifetime);
        let own = || by_token.iter().filter(|(_, entry)| entry.user == user);
        let oldest = own().min_by_key(|(_, entry)| entry.made).filter(|_| own().count() >= MAX_LOGINS_PER_ROLE);
        if let Some(oldest) = oldest.map(|(token, _)| token.clone()) {
            by_token.remove(&oldest);
        } else if by_token.len() >= MAX_LOGINS {
            bail!(TooManyConnections, "the console has {MAX_LOGINS} logins already");
        }
        let token = hex::encode(rand::random::<[u8; 32]>());
        by_token.insert(token.clone(), Entry { user, credential, made: Instant::now() });
        Ok(token)
    }

    /// The role that a token stands for, until it expires or the role no longer has the password that it gave.
    pub async fn user(&self, token: &str) -> Result<String> {
        let entry = self.by_token.lock().get(token).filter(|entry| entry.made.elapsed() < self.lifetime).cloned();
        if let Some(Entry { user, credential, .. }) = entry
            && self.authenticator.is_current(&self.engine, &user, &credential).await?
        {
            return Ok(user);
        }
        self.log_out(token);
        bail!(InvalidAuthorizationSpecification, "you are not logged in")
    }

    pub fn log_out(&self, token: &str) {
        self.by_token.lock().remove(token);
    }
}
