//! A real sshd in the test's own network, a user who exists only for it, and a link that can be cut.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

const PORT: u16 = 2222;
/// It runs as its one user, as any sshd that is not root's must, and sees no real account.
const SERVE: &str = "mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
    mount -t devpts -o ptmxmode=666 devpts /dev/pts && mount --bind /dev/pts/ptmx /dev/ptmx &&
    exec unshare --map-user 1000 --map-group 1000 \"$0\" -D -e -f sshd_config";

pub struct Far {
    /// Its home and Tiller's are those of the user there.
    pub machine: Project,
    keys: Project,
    links: Arc<Mutex<Vec<TcpStream>>>,
    _server: Running,
}

impl Far {
    /// Its Tiller talks to `model`.
    pub fn new(_: &Offline, model: &Model) -> Self {
        let programs = std::env::var("TILLER_TEST_OPENSSH").unwrap();
        let machine = Project::empty()
            .with_settings(format!("[model]\nbase_url = '{}'\nname = 'scripted'", model.url()));
        // A login shell that has something to say.
        machine.save(machine.home().join(".bashrc"), "test -e ~/chatty && echo Welcome; true");
        let (keys, relay) = (Project::empty(), TcpListener::bind("127.0.0.1:0").unwrap());
        let [here, home, tiller] =
            [keys.root(), machine.home(), machine.tiller_home()].map(|it| it.display().to_string());
        keys.save("passwd", format!("ann:x:1000:1000::{home}:/bin/bash\n"));
        keys.save("group", "ann:x:1000:\n");
        keys.save(
            "sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{PORT}\nHostKey {here}/host\nAuthorizedKeysFile {here}/user.pub\n\
                 StrictModes no\nPidFile none\nPerSourcePenalties no\nSetEnv TILLER_HOME={tiller} PATH={}\n",
                std::env::var("PATH").unwrap()
            ),
        );
        keys.save(
            "ssh_config",
            format!(
                "Host gpu\nPort {}\nHost *\nHostName 127.0.0.1\nPort 1\nUser ann\nHostKeyAlias far\n\
                 IdentityFile {here}/user\nIdentitiesOnly yes\nIdentityAgent none\n\
                 UserKnownHostsFile {here}/known\nGlobalKnownHostsFile /dev/null\n",
                relay.local_addr().unwrap().port()
            ),
        );
        keys.save("bin/ssh", format!("#!/bin/sh\nexec {programs}/ssh -F {here}/ssh_config \"$@\"\n"));
        keys.sh(&format!(
            "chmod +x bin/ssh; for key in host user; do {programs}/ssh-keygen -qt ed25519 -N '' -C test -f $key; done
             echo \"far $(cat host.pub)\" > known"
        ));
        let server = Running::start(keys.command("unshare").args([
            "--mount",
            "sh",
            "-c",
            SERVE,
            &format!("{programs}/sshd"),
        ]));
        wait_until(|| TcpStream::connect(("127.0.0.1", PORT)).is_ok());
        let links = Arc::<Mutex<Vec<TcpStream>>>::default();
        let open = links.clone();
        std::thread::spawn(move || {
            relay.incoming().for_each(|near| carry(near.unwrap(), &mut open.lock().unwrap()))
        });
        Self { machine, keys, links, _server: server }
    }

    /// The same project, where `ssh gpu` leads here.
    pub fn known_to(&self, project: Project) -> Project {
        project.with_env(
            "PATH",
            format!("{}/bin:{}", self.keys.root().display(), std::env::var("PATH").unwrap()),
        )
    }

    pub fn cut_links(&self) {
        // One that has ended already cannot be shut down again.
        self.links.lock().unwrap().drain(..).for_each(|link| drop(link.shutdown(Shutdown::Both)));
    }
}

fn carry(near: TcpStream, open: &mut Vec<TcpStream>) {
    let far = TcpStream::connect(("127.0.0.1", PORT)).unwrap();
    for (from, to) in [(&near, &far), (&far, &near)] {
        let [mut from, mut to] = [from, to].map(|end| end.try_clone().unwrap());
        to.set_nodelay(true).unwrap();
        // However it ends, the other side is to hear of it.
        std::thread::spawn(move || drop((std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))));
    }
    open.extend([near, far]);
}
