use crate::support::*;

#[test]
fn every_form_of_storage_access_is_an_edge() {
    let page = include_str!("../pages/storage/every-form-storage-access.html");
    let reply = ok(page).header("set-cookie", "http=1").header("set-cookie", "foreign=2; Domain=example.com");
    record(&Site::replies(vec![("/", reply)]), &[])
        .has(
            r#"app > storage set > local storage | key=a value="3"
               app > storage set > local storage | key=b value="4"
               local storage > storage read result > app | key=a value="3"
               local storage > storage read result > app | key=b value="4"
               local storage > storage read result > app | key=none value=null
               app > delete storage > local storage | key=a
               app > delete storage > local storage | key=b
               app > storage set > session storage | key=c
               app > storage set > session storage | key=d value="6"
               app > clear storage > session storage
               app > storage set > cookie jar | key=e value="7; path=/"
               cookie jar > storage read result > app ~ value="http=1; e=7"
               app > storage set > cookie jar | key=f value="8"
               cookie jar > storage read result > app | key=f value="8"
               app > delete storage > cookie jar | key=f
               / > request complete > parser ~ {"name":"http","value":"1","accepted":true} ~ {"name":"foreign","value":"2","accepted":false,"blocked":["InvalidDomain"]}"#,
        )
        .lacks("app > js call > Storage");
}
