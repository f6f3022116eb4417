//! Finding the secrets of a job that is known only from the ledger.

use super::secret_files::register_env_files;
use super::source::Source;
use super::variables::secrets_for;
use crate::model::job::Settings;
use crate::model::page::Channel;

/// Has the secrets of a job in the ledger hidden from now on, as far as this host can read its files.
pub fn register_secrets_of(settings: &Settings) {
    // Loading the job registers the variables that its file names. The rest holds even if that file is refused or gone.
    if let Some(file) = &settings.file {
        _ = Source::file(file.clone()).load();
    }
    register_env_files(settings);
    secrets_for(settings.channels.iter().flat_map(Channel::templates), settings.env_file.as_deref());
}
